"""Bit flipping (Andrychowicz et al., 2017): turn one row of bits into another, a bit at a time."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class BitFlipping(gym.Env):
    """Each step costs 1 until the rows match. With `continuous`, the largest element chooses."""

    def __init__(self, bits: int = 15, continuous: bool = False) -> None:
        self._bits, self._continuous = bits, continuous
        names = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict({name: spaces.MultiBinary(bits) for name in names})
        self.action_space = spaces.Box(-1, 1, (bits,)) if continuous else spaces.Discrete(bits)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._row, self._goal = self.np_random.integers(2, size=(2, self._bits), dtype=np.int8)
        self._steps = 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        self._row[np.argmax(action) if self._continuous else action] ^= 1
        self._steps += 1
        matched = bool(self.compute_terminated(self._row, self._goal, {}))
        out_of_time = self._steps == self._bits and not matched
        return self._observe(), matched - 1.0, matched, out_of_time, {"is_success": matched}

    def compute_reward(self, achieved: np.ndarray, desired: np.ndarray, info: Any) -> np.ndarray:
        return self.compute_terminated(achieved, desired, info) - 1.0

    def compute_terminated(self, achieved: np.ndarray, desired: np.ndarray, info: Any) -> Any:
        return (achieved == desired).all(axis=-1)

    def _observe(self) -> dict[str, np.ndarray]:
        row, goal = self._row.copy(), self._goal.copy()
        return {"observation": row, "achieved_goal": row, "desired_goal": goal}


gym.register("BitFlipping-v0", BitFlipping)
gym.register("ContinuousBitFlipping-v0", BitFlipping, kwargs={"continuous": True})
