"""The habits that show in an environment's classes and code, without experiments."""

import inspect
import re
import sys
from collections.abc import Iterable
from contextlib import suppress

import gymnasium as gym

from rltrain.envs.habits import Habits
from rltrain.envs.making import layers

_GLOBAL_DRAW = re.compile(
    r"(?<![\w.])((np|numpy)\.)?random\.(?!default_rng)[a-z]\w*\(|from (numpy\.)?random import [a-z]"
)
_FAMILIAR = {"gymnasium", "ale_py", "rltrain", *sys.stdlib_module_names}


def evident_habits(env: gym.Env, own_modules: Iterable[str]) -> Habits:
    # A Box2D world numbers new bodies by those that it has had. LunarLander starts a new world.
    has_world = any(type(part).__name__ == "b2World" for part in vars(env.unwrapped).values())
    return Habits(
        remembers_steps=has_world and "gymnasium.envs.box2d.lunar_lander" not in _modules(env),
        # A rare draw may not fall within the experiments.
        draws_globally=any(map(_mentions_global_draws, {*foreign_modules(env), *own_modules})),
    )


def foreign_modules(env: gym.Env) -> set[str]:
    """Where its classes come from, other than Gymnasium and ALE."""
    return {name for name in _modules(env) if name.partition(".")[0] not in _FAMILIAR}


def _modules(env: gym.Env) -> set[str]:
    return {base.__module__ for layer in layers(env) for base in type(layer).__mro__}


def _mentions_global_draws(module: str) -> bool:
    with suppress(OSError, TypeError, KeyError):
        return bool(_GLOBAL_DRAW.search(inspect.getsource(sys.modules[module])))
    return False
