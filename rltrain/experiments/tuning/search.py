"""`tune`: asking for trials, training them, and keeping best.yaml current."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from rltrain.config import yaml_text
from rltrain.config.loading import ConfigSource, Document, load_document
from rltrain.config.overrides import flatten
from rltrain.errors import InputError, Interrupted, RltrainError
from rltrain.experiments.sweep.grid import MAX_RUNS
from rltrain.experiments.tuning.scoring import Score, TrialRun
from rltrain.experiments.tuning.space import Space, SpaceSource, as_overrides, load_space
from rltrain.experiments.tuning.standings import Trial, Tuning
from rltrain.experiments.tuning.study import FILE, open_study, unfinished_trials
from rltrain.experiments.workers.dispatcher import Dispatcher
from rltrain.experiments.workers.jobs import Job
from rltrain.runs import atomic, origins
from rltrain.runs.folder import RunFolder
from rltrain.training.plan import Plan, plan_run, resolve

_STATUS = {"COMPLETE": "completed", "PRUNED": "pruned", "FAIL": "failed"}

log = logging.getLogger(__name__)


def tune(
    config: ConfigSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    space: SpaceSource | None = None,
    trials: int = 30,
    seeds: int = 3,
    score: Score = "final",
    prune: bool = True,
    jobs: int | None = None,
    out: str | Path | None = None,
    import_paths: Sequence[str | Path] = (),
    callback: Callable[[Tuning], None] | None = None,
) -> Tuning:
    """Search `space` until the study in `out` has `trials` trials. See docs/tuning.md."""
    fixed = dict(overrides or {})
    if not (seeds > 0 and 0 < trials * seeds <= MAX_RUNS):
        raise InputError(f"Trials x seeds is {trials * seeds:,}, and should be 1 to {MAX_RUNS:,}.")
    document = load_document(config).override(fixed)
    base = plan_run(config, fixed, import_paths)
    if score == "mean" and base.config.eval.stop_at is not None:
        raise InputError("--score mean needs runs of one length. Add eval.stop_at=null.")
    ranges = load_space(space, partial(_plan_with, document, base), flatten(fixed))
    terms: dict[str, Any] = {f"space for {key}": str(values) for key, values in ranges.items()}
    terms |= flatten(base.config.model_dump(exclude={"threads"})) | {"seeds": seeds, "score": score}
    folder = RunFolder.create_under(Path("runs", "tune")) if out is None else RunFolder(out)
    if not (folder.path / FILE).exists():
        folder.require_empty()
    with folder.locked():
        study = open_study(folder.path, terms, base.config.seed, prune)
        dispatcher, state = (
            Dispatcher.local(jobs, base.config.threads or 1),
            Tuning(folder.path, trials),
        )
        search = _Search(document, base, ranges, seeds, score, study, dispatcher, state)
        search.publish()
        waiting = [*unfinished_trials(study), *[None] * (trials - len(study.trials))]
        log.info("%d trials to run, in %s, over %s", len(waiting), state.out, ", ".join(ranges))
        tick = partial(callback, state) if callback else lambda: None
        dispatcher.perform([partial(search.conduct, trial) for trial in waiting], tick)
    if dispatcher.signal_number:
        raise Interrupted(dispatcher.signal_number, state)
    return state


def _plan_with(document: Document, base: Plan, overrides: dict[str, Any]) -> Plan:
    return resolve(document.override(overrides), base.scope)


@dataclass
class _Search:
    document: Document
    base: Plan
    space: Space
    seeds: int
    score: Score
    study: optuna.Study
    dispatcher: Dispatcher
    state: Tuning

    def __post_init__(self) -> None:
        self._turn = threading.Lock()

    def conduct(self, unfinished: optuna.Trial | None) -> None:
        with self._turn:
            trial = unfinished or self.study.ask(self.space)
        show = partial(self.state.running.__setitem__, trial.number)
        run = TrialRun(trial, self.score, bool(self.base.config.eval.every), show)
        try:
            score, ending = run.train(self.dispatcher, self._jobs(trial)), TrialState.COMPLETE
            if score is None:
                return
        except optuna.TrialPruned:
            score, ending = None, TrialState.PRUNED
        except RltrainError as error:
            log.warning("Trial %d failed: %s", trial.number, error)
            trial.set_user_attr("error", str(error))
            score, ending = None, TrialState.FAIL
        finally:
            self.state.running.pop(trial.number, None)
        with self._turn:
            self.study.tell(trial, score, ending)
            self.publish()

    def publish(self) -> None:
        """Bring the state, and best.yaml, up to date with the study."""
        state = self.state
        ended = [t for t in self.study.get_trials(deepcopy=False) if t.state.is_finished()]
        state.trials = list(map(self._describe, ended))
        if state.best is None or state.best_config is None:
            return
        values = self.document.override(state.best.overrides).values
        atomic.write_text(state.best_config, yaml_text.dump(values))
        origins.remember(str(state.best_config.resolve()), self.base.scope.found_in)

    def _jobs(self, trial: optuna.Trial) -> list[Job]:
        overrides, first = as_overrides(trial.params), self.base.config.seed
        # Each value was checked alone, but together they may not fit.
        with self._turn:
            plan = _plan_with(self.document, self.base, overrides)
        folder = self._folder(trial.number)
        return [
            Job.of(plan, self.document, overrides | {"seed": seed}, folder / f"seed-{seed}")
            for seed in range(first, first + self.seeds)
        ]

    def _describe(self, trial: FrozenTrial) -> Trial:
        return Trial(
            trial.number,
            _STATUS[trial.state.name],
            trial.value,
            as_overrides(trial.params),
            self._folder(trial.number),
            trial.user_attrs.get("error"),
        )

    def _folder(self, number: int) -> Path:
        return self.state.out / f"trial-{number:04d}"
