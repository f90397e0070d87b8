"""One definition of steady-state speed, for rltrain and the peers alike."""

from collections.abc import Sequence

WARM_UP_FRACTION = 0.2


def steady_rate(marks: Sequence[tuple[int, float]]) -> float | None:
    """Steps per second after the warm-up, from rising (step, cumulative seconds) marks.

    None if too few marks fall after the warm-up to tell.
    """
    if not marks:
        return None
    last_step, last_time = marks[-1]
    step, time = next(mark for mark in marks if mark[0] >= WARM_UP_FRACTION * last_step)
    return (last_step - step) / (last_time - time) if last_time > time else None
