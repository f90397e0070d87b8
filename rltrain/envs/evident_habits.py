"""The habits that show in an environment's classes and code, without experiments."""

import linecache
import re
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import gymnasium as gym

from rltrain.envs.habits import Habits
from rltrain.envs.making import layers

_GLOBAL_CALL = re.compile(r"(?<![\w.])(?:np\.|numpy\.)?random\.(?!default_rng)([a-z]\w*)\(")
_FAMILIAR = {"gymnasium", "ale_py", "rltrain", *sys.stdlib_module_names}


def evident_habits(env: gym.Env) -> Habits:
    # A Box2D world numbers new bodies by those that it has had. LunarLander starts a new world.
    has_world = any(type(part).__name__ == "b2World" for part in vars(env.unwrapped).values())
    is_lander = any(kind.__name__ == "LunarLander" for kind in type(env.unwrapped).__mro__)
    calls = {found[1] for found in map(_GLOBAL_CALL.search, _lines(foreign_classes(env))) if found}
    return Habits(
        remembers_steps=has_world and not is_lander,
        # A rare draw may not fall within the experiments.
        draws_globally=bool(calls),
        seeds_globally="seed" in calls,
    )


def foreign_classes(env: gym.Env) -> set[type]:
    """Those that it is made of, other than Gymnasium's and ALE's."""
    classes = {base for layer in layers(env) for base in type(layer).__mro__}
    return {kind for kind in classes if _package(kind) not in _FAMILIAR}


def _package(defined: Any) -> str:
    return str(defined.__module__).partition(".")[0]


def _lines(classes: set[type]) -> Iterator[str]:
    """The source of these classes, and of what they name from their own packages."""
    pending: list[Any] = list(classes)
    seen, packages = set(pending), set(map(_package, pending))
    while pending:
        if isinstance(defined := pending.pop(), type):
            named = list(vars(defined).values())
        else:
            code = defined.__code__
            named = list(map(defined.__globals__.get, code.co_names))
            numbers = {number for *_, number in code.co_lines() if number}
            yield from (linecache.getline(code.co_filename, number) for number in numbers)
        code_named = {part for part in named if isinstance(part, type | FunctionType)} - seen
        seen |= code_named
        pending += [part for part in code_named if _package(part) in packages]
