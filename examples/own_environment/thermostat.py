"""Keep a room near 21 °C while the weather drifts, using little power."""

import gymnasium as gym
import numpy as np


class Thermostat(gym.Env):
    def __init__(self, leak: float = 0.05) -> None:
        self.leak = leak
        temperature = gym.spaces.Box(-50, 80, ())
        self.observation_space = gym.spaces.Dict(inside=temperature, outside=temperature)
        self.action_space = gym.spaces.Box(0, 2, (1,))  # kW of heating

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.inside, self.outside = self.np_random.uniform([15, -5], [25, 15])
        self.comfortable: list[bool] = []
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple:
        power = float(action[0])
        self.outside += self.np_random.normal(0, 0.2)
        self.inside += power + self.leak * (self.outside - self.inside)
        error = abs(self.inside - 21)
        self.comfortable.append(error < 1)
        info = {"comfort": np.mean(self.comfortable)}
        return self._observe(), -error - 0.1 * power, False, False, info

    def _observe(self) -> dict:
        return {"inside": np.array(self.inside, "f"), "outside": np.array(self.outside, "f")}


gym.register("Thermostat-v0", Thermostat, max_episode_steps=96)
