"""Whether an environment is what its class says, so that a twin or a table may speak for it."""

import importlib.util
import inspect
import sys
from functools import cache
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rltrain.envs.creators import creator_of
from rltrain.envs.making import layers

# What `gym.make` adds. They change no observation, action or reward.
_NEUTRAL = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def is_stock(env: gym.Env, spec: EnvSpec) -> bool:
    """Gymnasium's own class, called directly: a function could change what it returns."""
    kind = type(env.unwrapped)
    return (
        _is_gymnasiums(kind)
        and creator_of(spec) is kind
        and _is_bare(env)
        and _is_unpatched(kind)
        and not _draws_its_map(env.unwrapped)
    )


def follows_its_table(env: gym.Env) -> bool:
    """`P` says what `step` does. A table from Gymnasium says so only for Gymnasium's code."""
    core = env.unwrapped
    spaces = (core.observation_space, core.action_space) if hasattr(core, "P") else (None,)
    if not all(isinstance(space, gym.spaces.Discrete) for space in spaces) or not _is_bare(env):
        return False
    stock = next(filter(_is_gymnasiums, type(core).__mro__), None)
    return stock is None or (
        type(core).step is stock.step  # type: ignore[attr-defined]
        and _is_unpatched(stock)
        and not _draws_its_map(core)
        and not getattr(core, "fickle_passenger", False)
    )


def _is_gymnasiums(kind: type) -> bool:
    return kind.__module__.startswith("gymnasium.envs.")


def _is_bare(env: gym.Env) -> bool:
    *wrappers, _ = chain = layers(env)
    replaced = any(vars(layer).keys() & {"step", "reset"} for layer in chain)
    return not replaced and all(type(wrapper) in _NEUTRAL for wrapper in wrappers)


def _draws_its_map(core: gym.Env) -> bool:
    kwargs = core.spec.kwargs if core.spec else {}
    return kwargs.get("map_name", "") is None and kwargs.get("desc") is None


def _is_unpatched(kind: type) -> bool:
    return _contents(kind) == _as_written(kind)


@cache
def _as_written(kind: type) -> dict[str, Any]:
    """From a second copy of the class's module, which nobody else has had a hand on."""
    spec: Any = sys.modules[kind.__module__].__spec__
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return _contents(getattr(module, kind.__name__))


def _contents(kind: type) -> dict[str, Any]:
    """Its methods' code, and its constants."""
    return {
        name: (value.__code__, value.__defaults__) if inspect.isfunction(value) else repr(value)
        for name, value in vars(kind).items()
        if inspect.isfunction(value) or not (name.startswith("_") or name == "metadata")
    }
