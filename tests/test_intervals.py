"""Every 95% interval holds the true mean that often, however few the scores."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rltrain.experiments.comparison.groups import Group
from rltrain.experiments.comparison.plots import band
from rltrain.policies.scores import Evaluation


def group_of(columns):
    """Each row is a seed's curve, and its first value the seed's score."""

    def seed(row):
        curve = [(step, 0.0, value) for step, value in enumerate(row)]
        return SimpleNamespace(
            score=row[0], run=SimpleNamespace(path=Path(), curve=lambda _: curve)
        )

    return Group("", "", "", "", {}, "evaluation", "return", None, list(map(seed, columns)), [])


INTERVALS = {
    "table": lambda trials: [group_of(scores[:, None]).ci95 for scores in trials],
    "band": lambda trials: (
        np.hstack([band(group_of(t.T)).interval for t in np.split(trials, 20)]).T
    ),
    "eval": lambda trials: [Evaluation(list(scores), [], 0, 0.0, None).ci95 for scores in trials],
}


@pytest.mark.parametrize("kind", INTERVALS)
@pytest.mark.parametrize("count", [2, 3, 5, 10, 30])
def test_coverage_on_normal_scores(kind, count):
    trials = np.random.default_rng(count).normal(7.0, 3.0, (4000, count))
    coverage = np.mean([low <= 7.0 <= high for low, high in INTERVALS[kind](trials)])
    print(kind, count, coverage)
    assert 0.93 <= coverage <= 0.97
