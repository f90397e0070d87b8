"""A quiz whose readings and rewards come in any units."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Gauge(gym.Env):
    """Name the side that the first reading is on, for `pay`, in each of ten steps.

    The second reading is stuck for a copy's first 30 steps, and the third for good. In the
    gauge's own units all are multiples of 1/8, so shifting them rounds nothing in float64.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)

    def __init__(self, continuous=False, scale=1.0, shift=0.0, pay=1.0):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.scale, self.shift, self.pay = scale, shift, pay
        self.age = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10
        return self.read(), {}

    def step(self, action):
        reward = self.pay * ((np.ravel(action)[0] > 0) == (self.side > 0))
        self.left, self.age = self.left - 1, self.age + 1
        return self.read(), reward, self.left == 0, False, {}

    def read(self):
        self.side = self.np_random.choice([-1, 1])
        late = self.np_random.integers(8) / 8 * (self.age > 30)
        return self.in_units([self.side / 8, late, 3])

    def in_units(self, readings):
        return (np.array(readings, float) + self.shift) * self.scale
