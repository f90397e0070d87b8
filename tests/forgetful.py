"""Environments that cannot be solved from one observation."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Recall(gym.Env):
    """A cue is shown once, and asked for `delay` steps later. Chance scores a half."""

    observation_space = Box(0, 1, (3,))
    action_space = Discrete(2)

    def __init__(self, delay=6):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return np.eye(3, dtype=np.float32)[self.cue], {}

    def step(self, action):
        self.time += 1
        over = self.time > self.delay
        observation = np.array([0, 0, self.time == self.delay], np.float32)
        return observation, float(over and action == self.cue), over, False, {}


class Everything(gym.Env):
    """Every kind of observation and action, with masks, in episodes of uneven length."""

    action_space = Dict(amount=Box(-1, 1, (1,)), choice=Discrete(3))

    def __init__(self, camera=False):
        leaves = {"level": Box(-1, 1, (2,)), "place": Discrete(3)}
        self.observation_space = Dict(leaves | ({"view": Box(0, 1, (36, 36))} if camera else {}))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self._show()

    def step(self, action):
        assert self.action_space.contains(action)
        assert action["choice"] != self.barred
        observation, info = self._show()
        return observation, float(action["amount"][0]), self.np_random.random() < 0.15, False, info

    def _show(self):
        self.barred = self.np_random.integers(3)
        return self.observation_space.sample(), {"action_mask": np.arange(3) != self.barred}
