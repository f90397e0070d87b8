"""Goal-conditioned environments for the tests of hindsight replay."""

import signal
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

NEAR, CRASH = 0.125, -5.0


def pay(achieved, desired, info, scale=1.0):
    """For one goal at a time."""
    return -scale * float(np.linalg.norm(achieved - desired)) * info["toll"]["price"][0]


def arrived(achieved, desired, info):
    return bool(np.linalg.norm(achieved - desired) < NEAR)


class Bare(gym.Env):
    """It jumps about, and may crash. No two of its places are the same."""

    observation_space = spaces.Dict(
        {name: spaces.Box(0, 1, (1,)) for name in ("achieved_goal", "desired_goal", "observation")}
    )
    # By the place that a step left: its episode's steps, and its number among them.
    history: ClassVar[dict] = {}
    # The process is interrupted after this many more steps.
    steps_left = -1

    def __init__(self, continuous=False, length=6, crashes=0.1):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self._length, self._crashes = length, crashes
        # One mapping and one array serve every step, as in a careless simulator.
        self._info = {"toll": {"price": np.zeros(1)}, "simulator": self}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._place, self._goal = self.np_random.random((2, 1), np.float32)
        self._steps = []
        return self._observe(), {}

    def step(self, action):
        Bare.steps_left -= 1
        if Bare.steps_left == 0:
            signal.raise_signal(signal.SIGINT)
        Bare.history[self._place.item()] = self._steps, len(self._steps)
        self._place = self.np_random.random(1, np.float32)
        price, crashed = 1 + self.np_random.random(), self.np_random.random() < self._crashes
        self._info["toll"]["price"][0] = price
        self._steps.append((self._place.item(), self._goal.item(), price, crashed))
        goals = self._place, self._goal, self._info
        ended, cut = crashed or arrived(*goals), len(self._steps) == self._length
        return self._observe(), pay(*goals) + CRASH * crashed, ended, cut, self._info

    def _observe(self):
        return {
            "achieved_goal": self._place,
            "desired_goal": self._goal,
            "observation": self._place,
        }


class Jumper(Bare):
    """Given a batch, its rules give one wrong number."""

    compute_reward, compute_terminated = staticmethod(pay), staticmethod(arrived)


class BatchJumper(Bare):
    """Its rules take batches, and nothing else."""

    def compute_reward(self, achieved, desired, infos):
        prices = np.array([info["toll"]["price"][0] for info in infos])
        return -np.linalg.norm(achieved - desired, axis=1) * prices

    def compute_terminated(self, achieved, desired, infos):
        return np.linalg.norm(achieved - desired, axis=1) < NEAR


class NeedsItsSimulator(Bare):
    def compute_reward(self, achieved, desired, info):
        return info["simulator"].cost


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class DoubledWithRule(Doubled):
    def compute_reward(self, *goals):
        return 2 * pay(*goals)


class Hopeless(Jumper):
    """Its goal is always the same and out of reach, and only reaching a goal pays."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._goal = np.full(1, 2, np.float32)
        return self._observe(), {}

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 0.0, *rest

    def compute_reward(self, *goals):
        return 1000.0 * arrived(*goals)


def jumpers(num_envs=2):
    return SyncVectorEnv([Jumper] * num_envs, autoreset_mode=AutoresetMode.SAME_STEP)


def jumpers_that_spend_a_step_on_resets(num_envs=2):
    return VectorWrapper(SyncVectorEnv([BatchJumper] * num_envs))
