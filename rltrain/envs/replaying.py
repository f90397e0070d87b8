"""The copies that a run trains on, which can be put back where they were."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from rltrain.envs.pool import Bookmark, Leaves, Recipe, Step
from rltrain.envs.seeds import EpisodeSeeds
from rltrain.envs.workers import open_pool

# An episode longer than this is not replayed on resuming, so that memory stays flat.
MAX_REPLAYED_STEPS = 30_000


class ResumablePool(Protocol):
    episodes: list[int]  # how many each copy has finished

    @property
    def observation(self) -> Leaves:
        """What to act on next. Empty before `begin` or `restore`."""

    def begin(self) -> None: ...

    def step(self, actions: np.ndarray, active: list[bool] | None, cap: int | None) -> Step: ...

    def snapshot(self) -> dict[str, np.ndarray]:
        """As of the last step that returned. It asks nothing of the copies, which may be stuck."""

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> np.ndarray:
        """Flags the copies that could not be put back, and have begun a new episode."""

    def close(self) -> None: ...


class ReplayingPool:
    """Simulators cannot be saved, but a seeded episode can be played again."""

    def __init__(self, recipe: Recipe, seeds: list[EpisodeSeeds]) -> None:
        self._pool = open_pool(recipe, seeds)
        self._space = recipe.spaces.actions
        self.observation: Leaves = []
        # For each copy: the number of its episode, and the actions taken in it.
        self.episodes = [0] * len(seeds)
        self._actions: list[list[np.ndarray]] = [[] for _ in seeds]

    def begin(self) -> None:
        self.observation = self._pool.start([Bookmark(0)] * len(self.episodes))

    def step(self, actions: np.ndarray, active: list[bool] | None, cap: int | None) -> Step:
        step = self._pool.step(actions, active, cap)
        for taken, action, time in zip(self._actions, actions, step.time.tolist(), strict=True):
            if 0 <= time < MAX_REPLAYED_STEPS:
                taken.append(action)
        for episode in step.finished:
            self.episodes[episode.copy] += 1
            self._actions[episode.copy].clear()
        self.observation = step.observation
        return step

    def snapshot(self) -> dict[str, np.ndarray]:
        actions = np.array([a for taken in self._actions for a in taken], self._space.dtype)
        return {
            "episodes": np.array(self.episodes),
            "lengths": np.array(list(map(len, self._actions))),
            "actions": actions.reshape(-1, *self._space.shape),
            **{f"observation/{index}": leaf for index, leaf in enumerate(self.observation)},
        }

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> np.ndarray:
        self.episodes, lengths = snapshot["episodes"].tolist(), snapshot["lengths"]
        actions = np.split(snapshot["actions"], np.cumsum(lengths)[:-1])
        self._actions = list(map(list, actions))
        self.observation = self._pool.start(list(map(Bookmark, self.episodes, actions)))
        lost = lengths >= MAX_REPLAYED_STEPS
        for index, leaf in enumerate(self.observation):
            # There is none if the run stopped in its first reset.
            saved = snapshot.get(f"observation/{index}", leaf)
            lost |= (saved != leaf).reshape(len(leaf), -1).any(axis=1)
        fresh: list[Bookmark | None] = [None] * len(lost)
        for row in np.flatnonzero(lost):
            self.episodes[row] += 1
            self._actions[row].clear()
            fresh[row] = Bookmark(self.episodes[row])
        self.observation = self._pool.start(fresh)
        return lost

    def close(self) -> None:
        self._pool.close()
