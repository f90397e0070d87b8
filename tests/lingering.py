"""Environments whose state outlasts an episode, or a copy, in ways that a few steps do not show."""

import threading
from types import SimpleNamespace

import gymnasium as gym

SIMULATOR = {"total": 0}
COUNTS = {"steps": 0}


class Day(gym.Env):
    """Pays only at its end."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, hours=24, render_mode=None):
        self.hours, self.render_mode, self.books = hours, render_mode, {"day": 0}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour = 0
        return 0, {}

    def step(self, action):
        self.hour += 1
        ended = self.hour == self.hours
        return 0, float(self.settle()) if ended else 0.0, ended, False, {}

    def settle(self):
        return 1

    def render(self):
        return gym.spaces.Box(0, 255, (16, 16, 3), "uint8").low


class MovesAtNight(Day):
    def settle(self):
        self.books["day"] += 1
        return self.books["day"] - 1


class RewindsToo(MovesAtNight):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.books["day"] = 0
        return super().reset(seed=seed)


class SharesASimulator(Day):
    def reset(self, *, seed=None, options=None):
        SIMULATOR["total"] = 0
        return super().reset(seed=seed)

    def step(self, action):
        SIMULATOR["total"] += 1
        return super().step(action)

    def settle(self):
        return SIMULATOR["total"]


class CountsSteps(Day):
    def step(self, action):
        COUNTS["steps"] += 1
        return super().step(action)


class Promotes(Day):
    """After a day without a wrong move, which random play never has."""

    def __init__(self):
        super().__init__()
        self.pupil = SimpleNamespace(level=0.0, flawless=False)

    def reset(self, *, seed=None, options=None):
        if self.pupil.flawless:
            self.pupil.level += 1
        self.pupil.flawless = True
        return super().reset(seed=seed)

    def step(self, action):
        self.pupil.flawless &= action == 0
        return super().step(action)


class Uncopyable(Day):
    def __init__(self):
        super().__init__(hours=5)
        self.lock, self.level, self.seeds = threading.Lock(), 0, []

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return super().reset(seed=seed)

    def harder(self):
        self.level += 1


class Hopeless(Day):
    """Would report a success, if there ever were one."""

    def __init__(self, info=()):
        super().__init__(hours=3)
        self.info = dict(info)

    def step(self, action):
        return *super().step(action)[:4], self.info
