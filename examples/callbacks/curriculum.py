"""A corridor that is too long to cross by luck, and a curriculum that lengthens it."""

import gymnasium as gym

import rltrain


class Corridor(gym.Env):
    """The door is at cell 0, and an episode starts `distance` cells from it."""

    observation_space = gym.spaces.Discrete(31)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, distance=30):
        self.distance = distance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.distance
        return self.cell, {}

    def step(self, action):
        # The way to the door differs from cell to cell, and the other leads into a pit.
        fell = action != self.cell % 2
        self.cell -= 1
        arrived = self.cell == 0 and not fell
        return self.cell, float(arrived), arrived or fell, False, {"is_success": arrived}


class Curriculum(rltrain.Callback):
    """Moves the start back by one cell whenever training succeeds often enough."""

    def __init__(self, promote_at=0.3, longest=30):
        self.promote_at, self.longest = promote_at, longest
        self.distance = 1

    def on_start(self, run):
        run.set("distance", self.distance)

    def on_log(self, run, row):
        if row.get("train/return", 0) >= self.promote_at and self.distance < self.longest:
            self.distance += 1
            run.set("distance", self.distance)
        run.log("curriculum/distance", self.distance)
