"""Copies of an environment shared out over processes, with the same results as in one."""

import contextlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rltrain.child_process import ChildProcess
from rltrain.envs.pool import Bookmark, Leaves, LocalPool, Pool, Recipe, Step
from rltrain.envs.seeds import EpisodeSeeds
from rltrain.errors import RltrainError, RunFailed

_CLOSING_SECONDS = 1.0


def open_pool(recipe: Recipe, seeds: Sequence[EpisodeSeeds]) -> Pool:
    in_workers = recipe.config.workers and not recipe.render_mode
    return WorkerPool(recipe, seeds) if in_workers else LocalPool(recipe, seeds)


class _Worker(ChildProcess):
    def __init__(self, rows: np.ndarray) -> None:
        super().__init__("rltrain.envs.worker_main")
        self.rows = slice(rows[0], rows[-1] + 1)

    def send(self, message: Any) -> None:
        # A dead worker is reported by `receive`.
        with contextlib.suppress(OSError):
            self.connection.send(message)

    def receive(self) -> Any:
        try:
            answer = self.connection.recv()
        except (EOFError, OSError):
            raise RunFailed(f"An environment worker died ({self.cause_of_death()}).") from None
        if isinstance(answer, RltrainError):
            raise answer
        return answer


class WorkerPool:
    def __init__(self, recipe: Recipe, seeds: Sequence[EpisodeSeeds]) -> None:
        shares = np.array_split(np.arange(len(seeds)), min(recipe.config.workers, len(seeds)))
        self._workers = [_Worker(rows) for rows in shares]
        try:
            for worker in self._workers:
                worker.send(sys.path)
            self._ask((recipe, seeds[worker.rows]) for worker in self._workers)
        except BaseException:
            self.close()
            raise

    def start(self, bookmarks: Sequence[Bookmark | None]) -> Leaves:
        return _join(self._ask(("start", bookmarks[worker.rows]) for worker in self._workers))

    def step(self, actions: np.ndarray, active: Sequence[bool] | None = None) -> Step:
        steps = self._ask(
            ("step", actions[worker.rows], None if active is None else active[worker.rows])
            for worker in self._workers
        )
        reached, observation, *arrays, _ = zip(*steps, strict=True)
        reward, terminated, truncated, time = map(np.concatenate, arrays)
        finished = [
            episode._replace(copy=episode.copy + int(worker.rows.start))
            for worker, step in zip(self._workers, steps, strict=True)
            for episode in step.finished
        ]
        return Step(
            _join(reached), _join(observation), reward, terminated, truncated, time, finished
        )

    def bookmarks(self) -> list[Bookmark]:
        return [
            mark for marks in self._ask(("bookmarks",) for _ in self._workers) for mark in marks
        ]

    def close(self) -> None:
        # All are told first, so that they close side by side.
        for worker in self._workers:
            worker.connection.close()
        for worker in self._workers:
            worker.close(_CLOSING_SECONDS)

    def _ask(self, messages: Iterable[Any]) -> list[Any]:
        for worker, message in zip(self._workers, messages, strict=True):
            worker.send(message)
        return [worker.receive() for worker in self._workers]


def _join(parts: Iterable[Leaves]) -> Leaves:
    return [np.concatenate(leaves) for leaves in zip(*parts, strict=True)]
