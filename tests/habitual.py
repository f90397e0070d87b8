"""Environments as people write them: with cursors, globals, ports and generators of their own."""

import argparse
import random
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np


class Quiz(gym.Env):
    """Name a cue of three, ten times."""

    observation_space = gym.spaces.Discrete(3)
    action_space = gym.spaces.Discrete(3)

    def __init__(self):
        self.world = SimpleNamespace()

    def draw(self):
        return int(self.np_random.integers(3))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.world.time, self.world.cue = 0, self.draw()
        return self.world.cue, {}

    def step(self, action):
        world = self.world
        reward, world.time, world.cue = float(action == world.cue), world.time + 1, self.draw()
        return world.cue, reward, world.time >= 10, False, {}


class Days(Quiz):
    """Each reset moves to the next of 100 days. Day d pays d, at its very end."""

    def __init__(self, seed_is="ignored"):
        super().__init__()
        self.seed_is, self.day = seed_is, -1

    def reset(self, *, seed=None, options=None):
        self.day = (self.day + 1) % 100
        if seed is not None and self.seed_is != "ignored":
            self.day = range(100)[seed] if self.seed_is == "a number" else 0
        return super().reset(seed=seed)

    def step(self, action):
        cue, _, ended, *rest = super().step(action)
        return cue, float(self.day * ended), ended, *rest


class OwnGenerator(Quiz):
    def __init__(self, always=False):
        super().__init__()
        self.always = always

    def reset(self, *, seed=None, options=None):
        if seed is not None or self.always:
            self.world.generator = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def draw(self):
        return int(self.world.generator.integers(3))


class HiddenGenerator(Quiz):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            generator = np.random.default_rng(seed)
            self.draw = lambda: int(generator.integers(3))
        return super().reset(seed=seed)


class Global(Quiz):
    def draw(self):
        return (random.randrange(3) + int(np.random.normal() > 0)) % 3


class FixedNoise(Quiz):
    def reset(self, *, seed=None, options=None):
        np.random.seed(7)
        return super().reset(seed=seed)

    def step(self, action):
        cue, _, *rest = super().step(action)
        return cue, np.random.normal(), *rest


def bonus():
    return np.random.rand()


class RarelyGlobal(Quiz):
    def step(self, action):
        cue, reward, ended, *rest = super().step(action)
        return cue, bonus() if ended else reward, ended, *rest


class Shared(Quiz):
    simulator = SimpleNamespace()

    def __init__(self):
        self.world = self.simulator


class SharedAndUnseeded(Shared):
    def step(self, action):
        self.world.clock = time.monotonic()
        cue, reward, *rest = super().step(action)
        return cue, reward + self.world.clock % 1, *rest


class Licensed(Quiz):
    def __init__(self):
        super().__init__()
        Path("licence").touch(exist_ok=False)

    def close(self):
        Path("licence").unlink()


class NeverClosing(Days):
    """Gives its licence up only when it is collected."""

    def __init__(self):
        super().__init__()
        licence = Path("licence").absolute()
        licence.touch(exist_ok=False)
        weakref.finalize(self, licence.unlink)
        self.world.owner = self


class Levelled(Quiz):
    """Cues go up to its level."""

    level = 1

    def draw(self):
        return int(self.np_random.integers(self.level))

    def harder(self):
        self.level += 1
        return self.level


class Parsing(Quiz):
    def __init__(self):
        super().__init__()
        argparse.ArgumentParser().parse_args()


class Masked(Quiz):
    """The right answer is forbidden."""

    def __init__(self, source):
        super().__init__()
        self.source = source
        if source == "method":
            self.action_masks = self.allowed
        else:
            parts = {"cue": self.observation_space, "action_mask": gym.spaces.MultiBinary(3)}
            self.observation_space = gym.spaces.Dict(parts)

    def allowed(self):
        return (np.arange(3) != self.world.cue).astype(np.int8)

    def shown(self, cue):
        return cue if self.source == "method" else {"cue": cue, "action_mask": self.allowed()}

    def reset(self, *, seed=None, options=None):
        return self.shown(super().reset(seed=seed)[0]), {}

    def step(self, action):
        assert self.allowed()[action]
        cue, *rest = super().step(action)
        return self.shown(cue), *rest
