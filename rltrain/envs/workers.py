"""Copies of an environment shared out over processes, with the same results as in one."""

import contextlib
import sys
import time
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from rltrain.child_process import ChildProcess
from rltrain.envs import hangs, turns
from rltrain.envs.copies import Bookmark, Recipe
from rltrain.envs.failures import EnvironmentHung
from rltrain.envs.pool import Leaves, LocalPool, OnEnv, Pool, Step, report_closing
from rltrain.envs.seeds import EpisodeSeeds
from rltrain.envs.vector_pool import VectorPool
from rltrain.errors import RltrainError, RunFailed
from rltrain.stop_signals import StopRequest, Stuck

# After a signal, how long a closing worker may be silent. It gives up on a copy sooner itself.
_CLOSING_SECONDS = 12


def open_pool(recipe: Recipe, seeds: Sequence[EpisodeSeeds]) -> Pool:
    if recipe.vector_size and not recipe.render_mode:
        return VectorPool(recipe, seeds)
    apart = recipe.habits.instances == "one_per_process"
    workers = len(seeds) if apart else min(recipe.config.workers, len(seeds))
    if workers and not recipe.render_mode:
        return WorkerPool(recipe, seeds, workers)
    return LocalPool(recipe, seeds)


class _Worker(ChildProcess):
    def __init__(self, rows: np.ndarray) -> None:
        super().__init__("rltrain.envs.worker_process")
        self.rows = slice(rows[0], rows[-1] + 1)

    def among(self, rows: Sequence[int]) -> list[int]:
        """Those that are this worker's, as it numbers them."""
        return [row - self.rows.start for row in rows if self.rows.start <= row < self.rows.stop]

    def send(self, message: Any) -> None:
        # A dead worker is reported by `receive`.
        with contextlib.suppress(OSError):
            self.connection.send(message)

    def receive(self) -> Any:
        try:
            answer = self.connection.recv()
        except (EOFError, OSError):
            raise RunFailed(f"An environment worker died ({self.cause_of_death()}).") from None
        except Stuck:
            raise EnvironmentHung from None
        if isinstance(answer, RltrainError):
            raise answer
        return answer

    def wait_until_closed(self, failures: list[RltrainError], hurried: bool) -> None:
        """However long that takes, unless a signal or a failure is waiting on it."""
        heard = time.monotonic()
        with contextlib.suppress(EOFError, OSError):
            while True:
                if hurried or StopRequest.received():
                    self.handle.terminate()
                    if time.monotonic() > heard + _CLOSING_SECONDS:
                        return self.print_stack()
                if self.connection.poll(0.25):
                    heard = time.monotonic()
                    if isinstance(answer := self.connection.recv(), RltrainError):
                        failures.append(answer)


class WorkerPool:
    def __init__(self, recipe: Recipe, seeds: Sequence[EpisodeSeeds], workers: int) -> None:
        shares = np.array_split(np.arange(len(seeds)), workers)
        turns.make_room()
        hangs.watch()
        self._out_of_step = False
        self._workers = [_Worker(rows) for rows in shares]
        try:
            for worker in self._workers:
                worker.send((sys.path, sys.argv))
            self._ask((recipe, seeds[worker.rows]) for worker in self._workers)
        except BaseException:
            self.close()
            raise

    def start(self, bookmarks: Sequence[Bookmark | None]) -> Leaves:
        return _join(self._ask(("start", bookmarks[worker.rows]) for worker in self._workers))

    def step(self, actions: np.ndarray, active: Sequence[bool] | None, cap: int | None) -> Step:
        steps = self._ask(
            ("step", actions[worker.rows], None if active is None else active[worker.rows], cap)
            for worker in self._workers
        )
        reached, observation, *arrays, _, kept = zip(*steps, strict=True)
        reward, terminated, truncated, times = map(np.concatenate, arrays)
        finished = [
            episode._replace(copy=episode.copy + int(worker.rows.start))
            for worker, step in zip(self._workers, steps, strict=True)
            for episode in step.finished
        ]
        outcome, infos = (reward, terminated, truncated, times), list(chain(*kept))
        return Step(_join(reached), _join(observation), *outcome, finished, infos)

    def run(self, function: OnEnv, rows: Sequence[int] | None = None) -> list[Any]:
        shares = (None if rows is None else worker.among(rows) for worker in self._workers)
        return list(chain(*self._ask(("run", function, share) for share in shares)))

    def close(self) -> None:
        failures: list[RltrainError] = []
        with contextlib.ExitStack() as ending:
            # All are told first, so that they close side by side.
            for worker in self._workers:
                ending.callback(worker.close, patience=0)
                worker.send(None)
                if self._out_of_step or StopRequest.received():
                    worker.handle.terminate()
            for worker in self._workers:
                worker.wait_until_closed(failures, self._out_of_step)
        report_closing(failures)

    def _ask(self, messages: Iterable[Any]) -> list[Any]:
        self._out_of_step = True
        for worker, message in zip(self._workers, messages, strict=True):
            worker.send(message)
        answers = [worker.receive() for worker in self._workers]
        self._out_of_step = False
        return answers


def _join(parts: Iterable[Leaves]) -> Leaves:
    return [np.concatenate(leaves) for leaves in zip(*parts, strict=True)]
