"""Saving and restoring a run: one mechanism for every algorithm."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rltrain.errors import RunFailed
from rltrain.runs.checkpoints import POLICY, STATE, Checkpoints
from rltrain.runs.tensor_file import TensorFile, write_tensors
from rltrain.training.engine import variables
from rltrain.training.engine.policy import Policy
from rltrain.training.engine.runner import Runner
from rltrain.training.ledger import Ledger


class Saver:
    def __init__(
        self, checkpoints: Checkpoints, policy: Policy, runner: Runner, info: dict[str, Any]
    ) -> None:
        self._checkpoints, self._policy, self._runner, self._info = (
            checkpoints,
            policy,
            runner,
            info,
        )
        # Part of every full state, so that the best policy and its score are always in step.
        self._best: dict[str, np.ndarray] = {}

    def require_finite_weights(self) -> None:
        for name, values in variables.views(self._policy.variables).items():
            if not np.isfinite(values).all():
                raise RunFailed(
                    f"{name} became non-finite by step {self._runner.steps:,}. "
                    "Try a lower params.learning_rate."
                )

    def mark_best(self) -> None:
        self._best = {k: v.copy() for k, v in variables.views(self._policy.variables).items()}
        self._write_policy(self._checkpoints.best, self._best)

    def save(self, ledger: Ledger, keep: int) -> None:
        runner, checkpoints = self._runner, self._checkpoints
        step = runner.steps + runner.pending_steps
        state = {
            **variables.views(runner.variables(), "variables/"),
            **{f"runner/{name}": array for name, array in runner.snapshot().items()},
            **{f"best/{name}": array for name, array in self._best.items()},
        }
        write_tensors(
            checkpoints.path(STATE, step), STATE, state, self._info | {"ledger": asdict(ledger)}
        )
        # After the state, so that a policy without one means that someone deleted it.
        self._write_policy(checkpoints.path(POLICY, step), variables.views(self._policy.variables))
        checkpoints.prune(step, keep)

    def restore(self, state: TensorFile) -> Ledger:
        variables.load(self._runner.variables(), state, "variables/")
        self._runner.restore(state, "runner/")
        self._best = state.read_under("best/")
        if self._best:
            self._write_policy(self._checkpoints.best, self._best)
        return Ledger(**state.info["ledger"])

    def _write_policy(self, path: Path, arrays: dict[str, np.ndarray]) -> None:
        write_tensors(path, POLICY, arrays, self._info)
