"""What lies within a few attributes' reach of an environment."""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from rltrain.envs.evident_habits import foreign_classes
from rltrain.envs.making import layers

_DEEPEST, _WIDEST, _MOST_HOLDERS = 3, 256, 2000


def contents(roots: Sequence[Any]) -> Iterator[tuple[Any, str, Any]]:
    """For each part: what holds it, the path to it, and the part."""
    level = [(str(number), root) for number, root in enumerate(roots)]
    seen = {id(holder) for _, holder in level}
    for _ in range(_DEEPEST):
        holders, level = level[:_MOST_HOLDERS], []
        for path, holder in holders:
            for name, part in _parts(holder):
                yield holder, f"{path}.{name}", part
                if id(part) not in seen:
                    seen.add(id(part))
                    level.append((f"{path}.{name}", part))


def _parts(holder: Any) -> list[tuple[Any, Any]]:
    if isinstance(holder, type | ModuleType | FunctionType):
        return []
    if isinstance(holder, list | tuple):
        return list(enumerate(holder[:_WIDEST]))
    parts = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
    return list(islice(parts.items(), _WIDEST))


def counters(env: gym.Env) -> dict[str, int]:
    """A cursor shows in these even while it changes nothing that is observed."""
    return {
        path: int(part)
        for holder, path, part in contents(layers(env))
        if isinstance(part, int | np.integer)
        and not (type(holder).__module__.startswith("gymnasium.") or path.endswith("random_seed"))
    }


class CommonState:
    """The numbers in an environment's own modules and classes, which all its copies share."""

    def __init__(self, env: gym.Env) -> None:
        classes = foreign_classes(env)
        modules = {kind.__module__ for kind in classes} & sys.modules.keys()
        self._homes = [*(sys.modules[name] for name in modules), *classes]
        self._first_seen = self.read()
        self._changed = False

    def read(self) -> dict[str, bytes]:
        return {
            path: np.asarray(part).flat[:_WIDEST].tobytes()
            for _, path, part in contents([dict(vars(home)) for home in self._homes])
            if isinstance(part, int | float | np.number | np.ndarray)
        }

    def look(self) -> bool:
        """Whether any has changed since it was first seen."""
        for path, now in self.read().items():
            self._changed |= self._first_seen.setdefault(path, now) != now
        return self._changed
