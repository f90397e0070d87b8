"""The 95% interval of a mean, by Student's t."""

import math
from collections.abc import Iterable
from functools import cache

_COVERAGE = 0.95
# Beyond this the quantile falls by 0.1% at most, which only widens the interval.
_MOST_DEGREES = 1000


def mean_interval(values: Iterable[float]) -> tuple[float, float] | None:
    """None where the values show no spread: there is only one, or all are equal."""
    scores = [float(value) for value in values]
    if len(set(scores)) < 2 or not all(map(math.isfinite, scores)):
        return None
    count = len(scores)
    mean = math.fsum(scores) / count
    error = math.hypot(*(score - mean for score in scores)) / math.sqrt(count * (count - 1))
    margin = _t_quantile(min(count - 1, _MOST_DEGREES)) * error
    return mean - margin, mean + margin


@cache
def _t_quantile(degrees: int) -> float:
    """By bisection, since SciPy is a large dependency for one number."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _share_within(angle, degrees) < _COVERAGE else (low, angle)
    return math.sqrt(degrees) * math.tan(high)


def _share_within(angle: float, degrees: int) -> float:
    """P(|T| < √degrees · tan(angle)): the integral of cos^(degrees − 1), reduced by parts."""
    sin, cos = math.sin(angle), math.cos(angle)
    share, term = (2 / math.pi * angle, 2 / math.pi * sin * cos) if degrees % 2 else (0.0, sin)
    for power in range(degrees % 2, degrees - 1, 2):
        share += term
        term *= cos**2 * (power + 1) / (power + 2)
    return share
