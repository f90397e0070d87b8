"""The Optuna study behind `tune`, in a file that outlives any kill."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import optuna
from optuna.trial import TrialState
from sqlalchemy.exc import DatabaseError

from rltrain.config.stored import differences
from rltrain.errors import InputError

FILE = "study.db"
NAME = "rltrain"
# Reports before which no trial is pruned: early returns say little.
_WARM_UP = 3


def open_study(folder: Path, terms: Mapping[str, Any], seed: int, prune: bool) -> optuna.Study:
    """`terms` is what makes scores comparable, so it must be the same when a study continues."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = (
        optuna.pruners.MedianPruner(n_warmup_steps=_WARM_UP)
        if prune
        else optuna.pruners.NopPruner()
    )
    try:
        study = optuna.create_study(
            study_name=NAME,
            storage=f"sqlite:///{quote(str(folder.resolve() / FILE))}",
            direction="maximize",
            pruner=pruner,
            load_if_exists=True,
        )
    except DatabaseError as error:
        raise InputError(
            f"Cannot open {folder / FILE}: {error.orig}. Restore it, or choose another --out."
        ) from None
    asked = json.loads(json.dumps(terms))
    if (stored := study.user_attrs.get("terms")) is None:
        study.set_user_attr("terms", stored := asked)
    for how in differences(stored, asked).values():
        raise InputError(f"{folder} holds a different study: {how}. Choose another --out.")
    # With the same seed, a continued study would draw its first trials again.
    sampler_seed = (seed * 1_000_003 + len(study.trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=sampler_seed, constant_liar=True)
    return study


def unfinished_trials(study: optuna.Study) -> list[optuna.Trial]:
    """Those that a stop or a kill left running, ready to go on."""
    return [optuna.Trial(study, t._trial_id) for t in study.get_trials(states=[TrialState.RUNNING])]
