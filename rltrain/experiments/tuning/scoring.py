"""One trial: the same settings on each seed in turn, pruned when it falls behind."""

from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import Literal

import optuna

from rltrain.errors import RunFailed
from rltrain.experiments.workers.dispatcher import Dispatcher
from rltrain.experiments.workers.jobs import Job
from rltrain.runs.curves import read_curve, scored_metric
from rltrain.training.results import Progress

Score = Literal["final", "mean"]


class TrialRun:
    def __init__(
        self, trial: optuna.Trial, score: Score, evaluates: bool, show: Callable[[Progress], None]
    ) -> None:
        self._trial, self._score, self._show = trial, score, show
        self._metric = scored_metric(evaluates)
        self._scores: list[float] = []
        self._reported = max(trial.study.trials[trial.number].intermediate_values, default=0)
        self._behind = False

    def train(self, dispatcher: Dispatcher, jobs: Iterable[Job]) -> float | None:
        """The mean score, or None if stopped. Raises `TrialPruned` or `RunFailed`."""
        for job in jobs:
            if self._behind:
                raise optuna.TrialPruned
            result = dispatcher.run(job, self._follow)
            if result.status == "failed":
                raise RunFailed(result.error)
            if result.status != "completed":
                if self._behind:
                    raise optuna.TrialPruned
                return None
            score = result.final_return if self._score == "final" else self._so_far(job.run_dir)
            if score is None:
                raise RunFailed("No episode ended, so there is no return to score.")
            self._scores.append(score)
        return fmean(self._scores)

    def _follow(self, progress: Progress) -> bool:
        """Reports once per tenth of each seed's run: the mean over the seeds so far."""
        self._show(progress)
        tenth = min(10, 10 * progress.steps // progress.total_steps)
        step = 10 * len(self._scores) + tenth
        if tenth and step > self._reported:
            self._reported = step
            if (score := self._so_far(progress.run_dir)) is not None:
                self._trial.report(fmean([*self._scores, score]), step)
                self._behind = self._trial.should_prune()
        return not self._behind

    def _so_far(self, run_dir: Path) -> float | None:
        curve = [point.value for point in read_curve(run_dir, self._metric)]
        if not curve:
            return None
        return curve[-1] if self._score == "final" else fmean(curve)
