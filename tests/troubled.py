"""An environment that goes wrong, or goes on, in the ways that it is asked to."""

import ctypes
import os
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Troubled(gym.Env):
    """Pays 1 a step. `trouble` strikes at a copy's step `at`, unless the file `cured` exists."""

    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, trouble=None, at=30, length=7, closing=0.0, chatty=False):
        self.trouble, self.at, self.length = trouble, at, length
        self.closing, self.chatty, self.steps = closing, chatty, 0
        self.note("opened")

    def note(self, event):
        with Path(event).open("a") as file:
            file.write(f"{os.getpid()}\n")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {"action_mask": np.ones(2, bool)}

    def step(self, action):
        self.time, self.steps = self.time + 1, self.steps + 1
        ended = self.time == self.length
        reward, mask = 1.0, np.full(2, not ended)
        if self.chatty:
            print("stepping", flush=True)
        if self.steps == self.at and not Path("cured").exists():
            self.note("struck")
            if self.trouble == "hang":
                self.wait_for_the_simulator()
            if self.trouble == "hang_with_the_lock":
                ctypes.PyDLL(None).system(b"sleep 600")
            if self.trouble == "deadlock":
                mutex = ctypes.create_string_buffer(128)
                for _ in range(2):
                    ctypes.CDLL(None).pthread_mutex_lock(mutex)
            if self.trouble == "exit":
                sys.exit()
            mask = mask & (self.trouble != "mask")
            reward = {"no_reward": None, "huge_reward": -1e39}.get(self.trouble, reward)
        return 0, reward, ended, False, {"action_mask": mask, "shop": {"sold": 3}}

    def wait_for_the_simulator(self):
        time.sleep(600)

    def close(self):
        used = self.steps > 1
        time.sleep(self.closing * used)
        self.note("closed")
        if self.trouble == "close" and used:
            raise OSError("the licence server is gone")


gym.register("Troubled-v0", Troubled, disable_env_checker=True)
