"""Taking turns on an environment of which only one instance can exist."""

from collections.abc import Callable

# How to close the instance that training has open.
_holders: list[Callable[[], None]] = []


def hold(step_aside: Callable[[], None]) -> None:
    _holders.append(step_aside)


def release(step_aside: Callable[[], None]) -> None:
    if step_aside in _holders:
        _holders.remove(step_aside)


def make_room() -> None:
    """Comes before any instance is made: to evaluate, to film, or to follow a long episode."""
    while _holders:
        _holders.pop()()
