"""Small environments whose right answers are known. Imported as a user's module would be."""

import copy
import os
import signal
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

# (state, action) -> (next state, reward, terminated), and the states that episodes start in.
TABLES = {
    "constant": (lambda s, a: (0, 1.0, True), [0]),
    "by_observation": (lambda s, a: (0, 1.0 - 2 * s, True), [0, 1]),
    "delayed": (lambda s, a: (1, float(s), s == 1), [0]),
    "by_action": (lambda s, a: (0, float(a), True), [0]),
    "by_both": (lambda s, a: (0, float(a == s), True), [0, 1]),
    "endless": (lambda s, a: (0, 1.0, False), [0]),
}


class Table(gym.Env):
    """Two states and two actions. With Box actions, the sign chooses."""

    def __init__(self, kind, continuous=False):
        self.move, self.starts = TABLES[kind]
        self.observation_space = spaces.Discrete(2)
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.P = {s: {a: [(1.0, *self.move(s, a))] for a in (0, 1)} for s in (0, 1)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.starts[self.np_random.integers(len(self.starts))]
        return self.state, {}

    def step(self, action):
        self.state, reward, terminated = self.move(self.state, int(np.ravel(action)[0] > 0))
        return self.state, reward, terminated, False, {}


class Counter(gym.Env):
    """Observes its step count, in one array that it edits in place. Cut off at `length`."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=3, terminate=False, pause=0.0, fault=None, at=50):
        self.length, self.terminate, self.pause = length, terminate, pause
        self.fault, self.at, self.steps = fault, at, 0
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        if self.pause:
            time.sleep(self.pause)
        self.steps += 1
        self.count += 1
        fault = self.fault if self.steps == self.at else None
        if fault == "raise":
            raise ZeroDivisionError("the probe's own fault")
        if fault == "hang":
            Path("hanging").touch()
            time.sleep(600)
        if fault == "print":
            print("chatter from the environment")
        over = bool(self.count[0] >= self.length)
        info = {"pid": os.getpid(), "has_tensorflow": "tensorflow" in sys.modules}
        observation = self.count * np.nan if fault == "observation" else self.count
        return (
            observation,
            np.nan if fault == "reward" else 1.0,
            over and self.terminate,
            over,
            info,
        )


class CoinFlip(gym.Env):
    """Episodes of length 1 or 100. The reward depends on the seed and on the action."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice([1, 100])
        self.luck = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.luck, {}

    def step(self, action):
        self.left -= 1
        info = {"is_success": self.luck[0] > 0}
        return self.luck, 5.0 + self.luck[0] + action, self.left == 0, False, info


class NoisyDetour(gym.Env):
    """One step, then a choice among ten gambles that are each worth 0."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.started = False
        return 0, {}

    def step(self, action):
        over, self.started = self.started, True
        return 1, self.np_random.normal() if over else 0.0, over, False, {}


OBSERVATIONS = {
    "vector": spaces.Box(-1, 1, (3,)),
    "offset": spaces.Discrete(3, start=-1),
    "from_one": spaces.Discrete(3, start=1),
    "everything": spaces.Dict(
        scalar=spaces.Box(-1, 1, ()),
        integers=spaces.Box(-5, 5, (2,), np.int32),
        bytes=spaces.Box(0, 255, (4,), np.uint8),
        nested=spaces.Dict(
            matrix=spaces.Box(-1, 1, (2, 2), np.float64),
            pair=spaces.Tuple((spaces.Discrete(3, start=5), spaces.MultiBinary(2))),
        ),
        dials=spaces.MultiDiscrete([2, 3], start=[1, -1]),
    ),
    "channels_last": spaces.Box(0, 255, (36, 40, 3), np.uint8),
    "channels_first": spaces.Box(0, 255, (3, 36, 40), np.uint8),
    "camera": spaces.Dict(picture=spaces.Box(0, 255, (36, 36), np.uint8), speed=spaces.Box(0, 1)),
}
ACTIONS = {
    "offset": spaces.Discrete(3, start=-1),
    "dials": spaces.MultiDiscrete([2, 4], start=[1, -2]),
    "switches": spaces.MultiBinary(3),
    "bounded": spaces.Box(np.array([0.0, 10.0]), np.array([1.0, 30.0]), dtype=np.float64),
    "unbounded": spaces.Box(-np.inf, np.inf, (2,)),
}


class Strict(gym.Env):
    """Refuses any action that is outside its space or masked, and any call from a second thread."""

    def __init__(self, observations="vector", actions="offset", masked=False, sloppy=False):
        self.observation_space = copy.deepcopy(OBSERVATIONS[observations])
        self.action_space = copy.deepcopy(ACTIONS[actions])
        self.masked, self.sloppy = masked, sloppy
        self.thread = threading.get_ident()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.time = 0
        return self._observe()

    def step(self, action):
        assert self.action_space.contains(action), action
        if self.masked:
            chosen = np.ravel(action - self.action_space.start)
            assert all(mask[choice] for mask, choice in zip(self.masks, chosen, strict=True))
        self.time += 1
        observation, info = self._observe()
        reward, over = float(np.sum(action)), self.time == 5
        if self.sloppy:
            reward = [np.float32(1), 1, np.ones(1), np.ones((1, 1)), np.int8(1)][self.time - 1]
            return observation.tolist(), reward, np.bool_(over), np.bool_(False), info
        return observation, reward, over, False, info

    def close(self):
        assert threading.get_ident() == self.thread

    def _observe(self):
        assert threading.get_ident() == self.thread
        if not self.masked:
            return self.observation_space.sample(), {}
        sizes = getattr(self.action_space, "nvec", None)
        sizes = [self.action_space.n] if sizes is None else sizes
        self.masks = tuple(np.int8(self.np_random.permutation(size) < size // 2) for size in sizes)
        mask = self.masks if len(sizes) > 1 else self.masks[0]
        return self.observation_space.sample(), {"action_mask": mask}


class Forbidden(gym.Env):
    """Action 1 pays 10 in state 0, which ends the episode. In state 1 it is masked."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return np.zeros(1, np.float32), {"action_mask": np.array([1, 1])}

    def step(self, action):
        over, self.state = self.state == 1 or action == 1, 1
        info = {} if over else {"action_mask": [1, 0]}
        return np.ones(1, np.float32), 10.0 * action, over, False, info


class Unrepeatable(Counter):
    def step(self, action):
        observation, *rest = super().step(action)
        return observation + np.float32(np.random.default_rng().random()), *rest


class OldStep(Counter):
    def step(self, action):
        return self.count, 0.0, False, {}


class OldReset(Counter):
    def reset(self):
        return self.count


class Tripwire(gym.Wrapper):
    """Presses Ctrl-C once, after `steps_left` more steps of any copy."""

    steps_left = 0

    def step(self, action):
        Tripwire.steps_left -= 1
        if Tripwire.steps_left == 0:
            signal.raise_signal(signal.SIGINT)
        return self.env.step(action)


for kind in (
    Table,
    Counter,
    CoinFlip,
    NoisyDetour,
    Strict,
    Forbidden,
    Unrepeatable,
    OldStep,
    OldReset,
):
    gym.register(f"{kind.__name__}-v0", kind)
