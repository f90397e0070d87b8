"""The one training loop: run a chunk, then evaluate, log and save as each falls due."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rltrain.config.schema import Config
from rltrain.engine.runner import Runner
from rltrain.errors import RunFailed
from rltrain.policies.evaluator import Evaluator
from rltrain.runs.folder import RunFolder
from rltrain.runs.metrics import MetricLog
from rltrain.stop_signals import StopRequest
from rltrain.training.results import Progress
from rltrain.training.saving import Saver
from rltrain.training.scoreboard import Scoreboard

_CHUNK_SECONDS = 0.25
# Training lasts this many times as long as the last save took, before the clock asks for another.
_TRAINING_PER_SAVE = 25


@dataclass
class Loop:
    config: Config
    folder: RunFolder
    runner: Runner
    evaluator: Evaluator | None
    film: Callable[[int], object] | None
    saver: Saver
    log: MetricLog
    board: Scoreboard
    stop: StopRequest
    callback: Callable[[Progress], bool | None] | None
    # `time.monotonic()` at which the run would have begun, had it never been stopped.
    origin: float
    # What makes two evaluations comparable.
    terms: dict[str, Any]
    # Whether the weights that it starts from were trained, and so may be the best.
    warm_start: bool

    def __post_init__(self) -> None:
        self._dismissed = False
        self._saved_at = self.runner.steps
        self._save_by = time.monotonic() + self.config.checkpoint.seconds
        self._pace = 0.0
        self._unreported: dict[str, float] = {}

    def run(self) -> bool:
        """Train until the end, or until asked to stop. Returns whether it reached the end."""
        if not self._rescore_best():
            return False
        while (caught_up := self._record()) and not self._finished and not self._stopping():
            if self._save_is_due():
                self.save()
            if self._report() is False:
                self._dismissed = True
            else:
                self._train_chunk()
        self.save(finished := caught_up and self._finished)
        self._report()
        return finished

    @property
    def _finished(self) -> bool:
        total, stop_at = self.config.total_steps, self.config.eval.stop_at
        score = self.board.final_return
        solved = stop_at is not None and score is not None and score >= stop_at
        return self.runner.steps >= total or (solved and self.board.solved_under == total)

    def _stopping(self) -> bool:
        return bool(self.stop) or self._dismissed

    def _train_chunk(self) -> None:
        config, runner = self.config, self.runner
        intervals = (config.log.every, config.eval.every, config.checkpoint.every)
        due = [(runner.steps // every + 1) * every for every in intervals if every]
        began, before = time.monotonic(), runner.steps + runner.pending_steps
        deadline = began + _CHUNK_SECONDS
        averages = runner.advance(
            min(config.total_steps, *due), lambda: bool(self.stop) or time.monotonic() > deadline
        )
        self.saver.require_finite_weights()
        self.board.gather(averages)
        pace = (runner.steps + runner.pending_steps - before) / (time.monotonic() - began)
        self._pace += (pace - self._pace) * (0.2 if self._pace else 1.0)

    def _is_due(self, every: int | None, done_at: int) -> bool:
        steps = self.runner.steps
        if not every or steps == done_at:
            return False
        return steps // every > done_at // every or self._finished

    def _rescore_best(self) -> bool:
        """A score from other episodes, or another version of the task, is no bar for new ones."""
        board = self.board
        if board.evaluated and board.terms and board.terms != self.terms:
            if other_task := board.terms["source"] != self.terms["source"]:
                self.saver.set_best_aside()
                board.final_return, board.recent, board.unlogged = None, [], {}
            if self.evaluator is None:
                board.evaluated = not other_task
                return True
            with self.saver.acting_as_best():
                evaluation = self.evaluator.play(stochastic=False, abandon=self._stopping)
            if evaluation is None:
                return False
            board.best_return, board.best_capped = evaluation.mean, evaluation.capped
        board.terms = self.terms
        return True

    def _record(self) -> bool:
        """Evaluate and log if it is time. False if a stop cut the evaluation short."""
        board, steps, every = self.board, self.runner.steps, self.config.eval.every
        scores: dict[str, float] | None = {}
        at_warm_start = self.warm_start and not (steps or board.evaluated)
        if self._is_due(every, board.evaluated_at) or (every and at_warm_start):
            scores = self._evaluate()
        if scores is None:
            return False
        # An extended run may evaluate at a step that already has its row.
        if (steps > board.logged_at or at_warm_start) and (
            scores or self._is_due(self.config.log.every, board.logged_at)
        ):
            seconds = time.monotonic() - self.origin
            pace = (steps - board.logged_at) / (seconds - board.logged_seconds)
            row = {"seconds": seconds, "steps_per_second": pace, **board.close_row(), **scores}
            row = {name: figure for name, figure in row.items() if math.isfinite(figure)}
            self.log.write(steps, row)
            board.newest_metrics |= row
            self._unreported |= row
            board.logged_at, board.logged_seconds = steps, seconds
        return True

    def _evaluate(self) -> dict[str, float] | None:
        assert self.evaluator is not None
        evaluation = self.evaluator.play(stochastic=False, abandon=self._stopping)
        if evaluation is None:
            return None
        if self.film is not None:
            try:
                self.film(self.runner.steps)
            except RunFailed:
                if not self.stop:  # the signal may have ended the simulator too
                    raise
        board, mean, stop_at = self.board, evaluation.mean, self.config.eval.stop_at
        # Of equal scores the later wins: it has had more training.
        if not board.evaluated or board.best_return is None or mean >= board.best_return:
            board.best_return, board.best_capped = mean, evaluation.capped
            self.saver.mark_best()
        board.evaluated_at, board.final_return = self.runner.steps, mean
        board.evaluated, board.final_capped = True, evaluation.capped
        if stop_at is not None and mean >= stop_at:
            board.solved_under = self.config.total_steps
        scores = {
            "return": mean,
            "return_std": evaluation.std,
            "length": evaluation.mean_length,
            "capped": evaluation.capped or None,
            "discounted_return": evaluation.discounted_return,
            "predicted_value": evaluation.predicted_value,
            **{f"info/{key}": figure for key, figure in evaluation.info.items()},
        }
        return {f"eval/{name}": figure for name, figure in scores.items() if figure is not None}

    def _save_is_due(self) -> bool:
        settings = self.config.checkpoint
        by_clock = settings.seconds > 0 and time.monotonic() >= self._save_by
        return by_clock or self._is_due(settings.every, self._saved_at)

    def save(self, finished: bool = False) -> None:
        board, settings, began = self.board, self.config.checkpoint, time.monotonic()
        if not self.config.eval.every:
            board.final_return, board.final_capped = board.recent_training_return(), 0
        if not board.evaluated:
            board.best_return, board.evaluated_at = board.final_return, 0
            self.saver.mark_best()
        board.seconds, board.log_lengths = began - self.origin, self.log.sync()
        self.saver.save(board, settings.keep, finished)
        now = time.monotonic()
        self._saved_at = self.runner.steps
        self._save_by = now + max(settings.seconds, _TRAINING_PER_SAVE * (now - began))

    def _report(self) -> bool | None:
        if self.callback is None:
            return None
        steps, seconds = (
            self.runner.steps + self.runner.pending_steps,
            time.monotonic() - self.origin,
        )
        metrics, new, self._unreported = dict(self.board.newest_metrics), self._unreported, {}
        total = self.config.total_steps
        return self.callback(
            Progress(self.folder.shown, steps, total, seconds, self._pace, metrics, new)
        )
