"""Vector environments whose right answers are known."""

from functools import partial

import gymnasium as gym
import numpy as np
import probes
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space

POISON = 1000.0


class Native(VectorEnv):
    """Copy i counts up to `lengths[i]`, earning the count. It knows nothing of `reset_mask`.

    The step of a next-step reset pays `POISON`. Odd copies end by a time limit. The one allowed
    action is the count's parity.
    """

    single_observation_space = gym.spaces.Box(0, 100, (2,))
    single_action_space = gym.spaces.Discrete(2)

    def __init__(self, mode="NextStep", lengths=(2, 3, 7), masked=False):
        self.metadata = {"autoreset_mode": AutoresetMode(mode)}
        self.mode, self.lengths, self.masked = mode, np.array(lengths), masked
        self.num_envs = len(lengths)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed=None, options=None):
        if self.mode == "Disabled" and options:
            self.count[options["reset_mask"]] = 0
        else:
            self.count = np.zeros(self.num_envs, int)
        return self._observe()

    def step(self, actions):
        due = self.count == self.lengths
        assert self.mode == "NextStep" or not due.any()
        assert not self.masked or (due | (actions == self.count % 2)).all()
        self.count = np.where(due, 0, self.count + 1)
        reward, over = np.where(due, POISON, self.count), self.count == self.lengths
        observation, info = self._observe()
        if self.mode == "SameStep" and over.any():
            last = {"final_obs": observation, "final_info": info, "_final_info": over}
            self.count[over] = 0
            observation, info = self._observe()
            info |= last
        odd = np.arange(self.num_envs) % 2 == 1
        return observation, reward, over & ~odd, over & odd, info

    def _observe(self):
        info = {"count": self.count.copy()}
        if self.masked:
            info["action_mask"] = np.eye(2, dtype=bool)[self.count % 2]
        return np.stack([self.count, np.arange(self.num_envs)], axis=1).astype(np.float32), info


class Unknown(gym.vector.VectorWrapper):
    """Hides that the environment within could reset one copy alone."""


def tables(mode, kind="endless", continuous=False, limit=5, hidden=False, num_envs=4):
    def make(index):
        return gym.wrappers.TimeLimit(probes.Table(kind, continuous), limit + index)

    vector = SyncVectorEnv([partial(make, i) for i in range(num_envs)], autoreset_mode=mode)
    return Unknown(vector) if hidden else vector
