"""Statistics over seeds."""

import math
import statistics
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 10_000


def interquartile_mean(scores: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, each rounded down to whole scores."""
    cut = len(scores) // 4
    return statistics.fmean(sorted(scores)[cut : len(scores) - cut])


def bootstrap_interval(scores: ArrayLike) -> np.ndarray:
    """The ends of the mean's 95% percentile interval. Seeds lie along the first axis."""
    # Sorted, so that the order in which runs were named does not move the interval.
    ordered = np.sort(np.asarray(scores, float), axis=0)
    means = _draw_counts(len(ordered)) @ ordered / len(ordered)
    # Rounding must not give equal scores an interval that misses them.
    return np.quantile(means, [0.025, 0.975], axis=0).clip(ordered[0], ordered[-1])


def median_wait(waits: Sequence[float | None]) -> float | None:
    """None stands for never, and counts: leaving it out would flatter a method that often fails."""
    median = statistics.median([math.inf if wait is None else wait for wait in waits] or [math.inf])
    return median if math.isfinite(median) else None


@lru_cache(maxsize=4)
def _draw_counts(seeds: int) -> np.ndarray:
    """How often each resample draws each seed. Fixed, so that a comparison repeats."""
    chances = np.full(seeds, 1 / seeds)
    return np.random.default_rng(0).multinomial(seeds, chances, _RESAMPLES).astype(float)
