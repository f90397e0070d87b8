"""Wrappers that a config can name beside Gymnasium's."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from rltrain.errors import InputError


class Hide(gym.ObservationWrapper):
    """Leaves some entries out of a vector observation, such as its velocities."""

    def __init__(self, env: gym.Env, indices: Sequence[int]) -> None:
        super().__init__(env)
        space = env.observation_space
        if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
            raise InputError(f"Hide needs a Box observation of one dimension, not {space}.")
        count, hidden = space.shape[0], np.ravel(indices).tolist()
        if not set(hidden) < set(range(count)):
            raise InputError(f"Hide: indices should be some of 0 to {count - 1}, not {hidden}.")
        self._shown = shown = np.setdiff1d(range(count), hidden)
        low, high = space.low[shown], space.high[shown]
        self.observation_space = gym.spaces.Box(low, high, dtype=low.dtype.type)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return np.asarray(observation)[self._shown]
