"""The Optuna study behind `tune`, in a file that outlives any kill."""

import logging
import sqlite3
from contextlib import closing
from functools import partial

import optuna
from optuna.trial import TrialState

from rltrain.errors import InputError
from rltrain.experiments.home import Home
from rltrain.runs.folder import RunFolder

FILE = "study.db"
NAME = "rltrain"
# Reports before which no trial is pruned: early returns say little.
_WARM_UP = 3

log = logging.getLogger(__name__)


def open_study(home: Home, prune: bool) -> optuna.Study:
    """A damaged file is set aside if there are trials' folders to rebuild the study from."""
    file, has_trials = home.path / FILE, any(home.path.glob("trial-*/seed-*"))
    if not (has_trials or file.exists()):
        RunFolder(home.path).require_empty()
    # Not by URL: SQLAlchemy's versions disagree on how a path is quoted in one.
    connect = partial(sqlite3.connect, file, check_same_thread=False)
    try:
        with closing(connect()) as database:
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict)
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError) or not has_trials:
            raise InputError(
                f"Cannot open {home.shown / FILE}: {error}. Restore it, or choose another --out."
            ) from None
        log.warning("%s is damaged, and is now %s.damaged.", home.shown / FILE, FILE)
        file.replace(f"{file}.damaged")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruners = optuna.pruners
    return optuna.create_study(
        study_name=NAME,
        storage=optuna.storages.RDBStorage(f"sqlite:///{FILE}", {"creator": connect}),
        direction="maximize",
        pruner=pruners.MedianPruner(n_warmup_steps=_WARM_UP) if prune else pruners.NopPruner(),
        load_if_exists=True,
    )


def seed_sampler(study: optuna.Study, seed: int) -> None:
    # With the same seed, a continued study would draw its first trials again.
    sampler_seed = (seed * 1_000_003 + len(study.trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=sampler_seed, constant_liar=True)


def unfinished_trials(study: optuna.Study) -> list[optuna.Trial]:
    """Those that a stop or a kill left running, ready to go on."""
    return [optuna.Trial(study, t._trial_id) for t in study.get_trials(states=[TrialState.RUNNING])]
