"""Environments that stress one thing each."""

import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Plain(gym.Env):
    """Free to step, unless told to sleep or to burn the CPU. Episodes last one of `lengths`."""

    action_space = spaces.Discrete(4)

    def __init__(
        self, kind: str = "vector", sleep: float = 0, burn: float = 0, lengths: tuple = (200,)
    ) -> None:
        vector = spaces.Box(-1, 1, (8,))
        self.observation_space = {
            "vector": vector,
            "dict": spaces.Dict(body=vector, goal=vector, mode=spaces.Discrete(5)),
            "image": spaces.Box(0, 255, (64, 64, 3), np.uint8),
        }[kind]
        self.sleep, self.burn, self.lengths = sleep, burn, lengths

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.observation = self.observation_space.sample()
        self.left = self.np_random.choice(self.lengths)
        return self.observation, {}

    def step(self, action: int) -> tuple:
        if self.sleep:
            time.sleep(self.sleep)
        if self.burn:
            until = time.process_time() + self.burn
            while time.process_time() < until:
                sum(range(1000))
        self.left -= 1
        return self.observation, float(action == 0), self.left == 0, False, {}
