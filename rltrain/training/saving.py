"""Saving and restoring a run: one mechanism for every algorithm."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from rltrain.engine import variables
from rltrain.engine.runner import Runner
from rltrain.errors import RunFailed
from rltrain.policies.policy import Policy
from rltrain.runs import atomic, sparse
from rltrain.runs.checkpoints import POLICY, STATE, Checkpoints
from rltrain.runs.folder import RunFolder
from rltrain.runs.tensor_file import TensorFile, write_tensors
from rltrain.training.scoreboard import Scoreboard

Arrays = dict[str, np.ndarray]


class Saver:
    def __init__(
        self, run: RunFolder, policy: Policy, runner: Runner, info: dict[str, Any]
    ) -> None:
        self._run, self._policy, self._runner, self._info = run, policy, runner, info
        # Part of every full state, so that the best policy and its score are always in step.
        self._best: Arrays = {}
        self._is_acting_as_best = False

    def require_finite_weights(self) -> None:
        for name, values in variables.views(self._policy.variables).items():
            if not np.isfinite(values).all():
                raise RunFailed(
                    f"{name} became non-finite by step {self._runner.steps:,}. "
                    "Try a lower params.learning_rate."
                )

    def mark_best(self) -> None:
        self._best = self._weights()
        self._write_best()

    def set_best_aside(self) -> None:
        """Keep a copy of a best policy that is about to be judged on another task."""
        best = self._checkpoints.best
        copy = best.with_stem(f"best-until-{self._runner.steps:010d}")
        while copy.exists():  # the terms have changed before at this step
            copy = copy.with_stem(f"{copy.stem}-again")
        with atomic.replacing(copy) as partial:
            shutil.copyfile(best, partial)

    @contextmanager
    def acting_as_best(self) -> Iterator[None]:
        newest = self._weights()
        self._assign(self._best)
        self._is_acting_as_best = True
        try:
            yield
        finally:
            self._assign(newest)
            self._is_acting_as_best = False

    def save(self, board: Scoreboard, keep: int, finished: bool) -> None:
        if self._is_acting_as_best:  # a rescue from a hang, before anything new was trained
            return
        runner, checkpoints = self._runner, self._checkpoints
        step = runner.steps + runner.pending_steps
        state = {f"runner/{name}": array for name, array in runner.snapshot().items()}
        state |= {f"best/{name}": array for name, array in self._best.items()}
        for name, array in variables.views(runner.variables(), "variables/").items():
            state |= sparse.pack(name, array)
        info = self._info | {"ledger": asdict(board), "record": self._run.read_record()}
        write_tensors(checkpoints.path(STATE, step), STATE, state, info)
        # After the state, so that a policy without one means that someone deleted it.
        newest = variables.views(self._policy.variables)
        write_tensors(checkpoints.path(POLICY, step), POLICY, newest, self._info)
        checkpoints.prune(step, keep, finished)

    def restore(self, state: TensorFile) -> Scoreboard:
        variables.load(self._runner.variables(), state, "variables/")
        self._runner.restore(state, "runner/")
        self._best = state.read_under("best/")
        if self._best:
            self._write_best()
        return Scoreboard(**state.info["ledger"])

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self._run.for_writing())

    def _weights(self) -> Arrays:
        return {k: v.copy() for k, v in variables.views(self._policy.variables).items()}

    def _assign(self, arrays: Arrays) -> None:
        for name, array in arrays.items():
            self._policy.variables[name].assign(array)

    def _write_best(self) -> None:
        write_tensors(self._checkpoints.best, POLICY, self._best, self._info)
