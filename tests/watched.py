"""An environment whose return and success disagree, and callbacks for it."""

import gymnasium as gym

import rltrain


class Wager(gym.Env):
    """Action 1 pays `pay` at each of five steps. Only an episode that ends on action 0 succeeds."""

    observation_space = gym.spaces.Discrete(8)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=1.0, cells=8):
        self.pay, self.shift = pay, 0
        self.observation_space = gym.spaces.Discrete(cells)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.cell = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        self.cell = (self.cell + 1 + self.shift) % 8
        info = {"is_success": action == 0, "seven": 7} if self.time == 5 else {}
        return self.cell, self.pay * action, self.time == 5, False, info

    def raise_pay(self, by):
        self.pay += by
        return self.pay


class Mirrored(gym.ObservationWrapper):
    def observation(self, observation):
        return 7 - observation


class Raises(rltrain.Callback):
    def __init__(self, by=1):
        self.by, self.rows = by, 0

    def on_log(self, run, row):
        self.rows += 1
        run.set("shift", self.rows % 3)
        run.log("pay", min(run.call("raise_pay", by=self.by * self.rows)))


class Stops(rltrain.Callback):
    def __init__(self, at):
        self.at = at

    def on_log(self, run, row):
        run.log("watched", 1)
        if run.steps >= self.at:
            run.stop()
