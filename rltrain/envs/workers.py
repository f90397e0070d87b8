"""Copies of an environment shared out over processes, with the same results as in one."""

import contextlib
import socket
import subprocess
import sys
from collections.abc import Iterable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from rltrain.envs.pool import Bookmark, Leaves, LocalPool, Pool, Recipe, Step
from rltrain.envs.seeds import EpisodeSeeds
from rltrain.errors import RltrainError, RunFailed

_CLOSING_SECONDS = 1.0


def open_pool(recipe: Recipe, seeds: Sequence[EpisodeSeeds]) -> Pool:
    in_workers = recipe.config.workers and not recipe.render_mode
    return WorkerPool(recipe, seeds) if in_workers else LocalPool(recipe, seeds)


class _Worker:
    """A fresh interpreter. `multiprocessing` would import the user's script, and TensorFlow."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = slice(rows[0], rows[-1] + 1)
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rltrain.envs.worker_main", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the trainer, which then saves
            )
        self.connection = Connection(ours.detach())

    def send(self, message: Any) -> None:
        # A dead worker is reported by `receive`.
        with contextlib.suppress(OSError):
            self.connection.send(message)

    def receive(self) -> Any:
        try:
            answer = self.connection.recv()
        except (EOFError, OSError):
            status = self.process.wait()
            how = f"from signal {-status}" if status < 0 else f"with exit status {status}"
            raise RunFailed(f"An environment worker process died {how}.") from None
        if isinstance(answer, RltrainError):
            raise answer
        return answer

    def wait(self) -> None:
        try:
            self.process.wait(_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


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
        for worker in self._workers:
            worker.connection.close()
        for worker in self._workers:
            worker.wait()

    def _ask(self, messages: Iterable[Any]) -> list[Any]:
        for worker, message in zip(self._workers, messages, strict=True):
            worker.send(message)
        return [worker.receive() for worker in self._workers]


def _join(parts: Iterable[Leaves]) -> Leaves:
    return [np.concatenate(leaves) for leaves in zip(*parts, strict=True)]
