"""Statistics over seeds."""

import math
import statistics
from collections.abc import Sequence


def interquartile_mean(scores: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, each rounded down to whole scores."""
    cut = len(scores) // 4
    return statistics.fmean(sorted(scores)[cut : len(scores) - cut])


def median_wait(waits: Sequence[float | None]) -> float | None:
    """None stands for never, and counts: leaving it out would flatter a method that often fails."""
    median = statistics.median([math.inf if wait is None else wait for wait in waits] or [math.inf])
    return median if math.isfinite(median) else None
