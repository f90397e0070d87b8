"""Environments whose spaces are not one plain array."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Sequence, Text, Tuple


class TenSteps(gym.Env):
    """Each step asks a new question: one of three cues."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10
        return self._ask()

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = self.pay(action)
        self.left -= 1
        observation, info = self._ask()
        return observation, reward, self.left == 0, False, info if self.left else {}

    def pay(self, action):
        return float(action == self.cue)

    def _ask(self):
        self.cue = int(self.np_random.integers(3))
        return self.show()


class Board(TenSteps):
    """One cell of a 20x20 board holds the cue. The bounds claim 255, as MiniGrid's do."""

    observation_space = Dict(
        image=Box(0, 255, (20, 20, 3), np.uint8), mission=Text(20), log=Sequence(Discrete(3))
    )
    action_space = Discrete(3)

    def show(self):
        image = np.full((20, 20, 3), (2, 5, 0), np.uint8)
        image[13, 7, 0] = 4 + self.cue
        return {"image": image, "mission": "look", "log": (0,) * self.left}, {}


class Window(TenSteps):
    observation_space = Box(0, 2, (8, 4))
    action_space = Discrete(3)

    def show(self):
        return np.full((8, 4), self.cue, np.float32), {}


class Orders(TenSteps):
    """Order the item that the cue names, in the amount that it names. One item is out of stock."""

    BEST = 20
    observation_space = Box(0, 1, (3,))
    action_space = Dict(
        amount=Box(0, 4, (1,)),
        extra=Tuple([MultiBinary(2), Box(-3, 3, (2, 2), np.int32)]),
        item=Discrete(3, start=1),
    )

    def show(self):
        self.in_stock = np.arange(3) != (self.cue + 1) % 3
        return np.eye(3, dtype=np.float32)[self.cue], {"action_mask": {"item": self.in_stock}}

    def pay(self, action):
        assert self.in_stock[action["item"] - 1]
        return (action["item"] - 1 == self.cue) + 1 - abs(float(action["amount"][0]) - 1 - self.cue)
