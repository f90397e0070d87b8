"""From an `env` section to one Gymnasium environment, with a mend for each usual mistake."""

import logging
import pickle
import sys
from functools import cache
from typing import Any, cast

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from rltrain.config.imports import ImportScope, check_arguments
from rltrain.config.objects import Live, short_name
from rltrain.config.schema import EnvConfig
from rltrain.envs import atari, envpools
from rltrain.envs.arguments import as_meant, as_objects
from rltrain.envs.copying import LOANS, copy_or_loan, cores, environments_within, true_copy
from rltrain.envs.creators import (
    ENVIRONMENTS,
    OLD_API,
    Unregistered,
    accepts,
    creator_of,
    find_spec,
    naming_what_is_missing,
    parameter,
)
from rltrain.envs.failures import blaming_environment
from rltrain.envs.vectors import FirstCopy
from rltrain.errors import InputError, import_extra

_USUAL_FRAME_RATE = 30


def make_env(config: EnvConfig, scope: ImportScope, render_mode: str | None = None) -> gym.Env:
    """Of a vector environment, this is a `FirstCopy`, which holds the whole as `vector`."""
    scope.require_harmless(config.id, config.kwargs)
    for named in config.wrappers:
        scope.require_harmless(named.id, named.kwargs)
    with blaming_environment():
        spec = find_spec(config.id, scope)
        modes = _render_modes(creator_of(spec))
        if modes is None:
            needs_window = render_mode == "human" and isinstance(spec, Unregistered)
        else:
            needs_window = render_mode == "human" and "human" not in modes and "rgb_array" in modes
        env = _bare(spec, config, scope, "rgb_array" if needs_window else render_mode)
        for named in config.wrappers:
            wrapper = _wrapper_class(named.id, scope, isinstance(env, VectorEnv))
            label = f"The wrapper {short_name(named.id)}"
            check_arguments(wrapper, label, env, **named.kwargs)
            kwargs = as_objects(named.kwargs, scope, "env.wrappers")
            env = wrapper(env, **as_meant(wrapper, kwargs, label))
        if isinstance(env, VectorEnv):
            env = _first_copy(env, config)
        if config.frame_stack > 1:
            env = _stacked(env, config.frame_stack)
        return _in_a_window(env) if needs_window else env


def stays_here(config: EnvConfig) -> bool:
    """Whether it holds an object that no other process can have."""
    given = config.id.value if isinstance(config.id, Live) else None
    try:
        pickle.dumps(config)
    except InputError:
        return True
    return isinstance(given, ENVIRONMENTS) and true_copy(given) is None


def require_portable(config: EnvConfig) -> None:
    if stays_here(config):
        raise InputError(
            f"{config.id} holds something that cannot be copied into another process. Give a "
            "function that makes it there, or train with fit and env.workers=0."
        )


def layers(env: gym.Env) -> list[gym.Env]:
    """The wrappers from the outside in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def _bare(spec: EnvSpec, config: EnvConfig, scope: ImportScope, mode: str | None) -> Any:
    creator, limit = creator_of(spec), config.max_episode_steps
    kwargs = as_objects(config.kwargs, scope, "env.kwargs")
    kwargs = as_meant(creator, kwargs, f"env.kwargs: {spec.id}", spec.kwargs)
    if mode and accepts(creator, "render_mode"):
        kwargs["render_mode"] = mode
    if atari.has_screen(spec, kwargs):
        return gym.wrappers.TimeLimit(atari.make(spec, kwargs), limit or atari.TIME_LIMIT)
    if isinstance(spec, Unregistered) and parameter(creator, "num_envs"):
        kwargs.setdefault("num_envs", config.num_envs)
        if limit and (parameter(creator, "max_episode_steps") or creator is gym.make_vec):
            kwargs["max_episode_steps"] = limit
    env = _make(spec, kwargs, limit)
    if mode and "render_mode" not in kwargs:
        _require_mode(spec, mode, env.metadata.get("render_modes", []))
        for core in cores(env):
            core.render_mode = mode
    return env


def _make(spec: EnvSpec, kwargs: dict[str, Any], max_episode_steps: int | None) -> Any:
    creator = creator_of(spec)
    if isinstance(creator, type) and not issubclass(creator, ENVIRONMENTS):
        raise InputError(f"{spec.id} is not a gymnasium.Env. {OLD_API}")
    if "mujoco" in sys.modules:
        sys.modules["mujoco"].set_mju_user_warning(_mujoco_warning)
    if mode := kwargs.get("render_mode"):
        _require_mode(spec, mode, _render_modes(creator))
    check_arguments(creator, f"env.kwargs: {spec.id}", **{**spec.kwargs, **kwargs})
    with naming_what_is_missing(spec):
        if not isinstance(spec, Unregistered):
            return gym.make(spec, max_episode_steps, disable_env_checker=True, **kwargs)
        existing = environments_within(creator)
        env = creator(**kwargs)
    if not isinstance(env, ENVIRONMENTS):
        mend = "Return the environment from it." if env is None else OLD_API
        raise InputError(f"{spec.id} gave {type(env).__name__}, not a gymnasium.Env. {mend}")
    if envpools.is_pool(env):
        env = envpools.like(env)
    elif not isinstance(env, LOANS) and any(env.unwrapped is e.unwrapped for e in existing):
        env = copy_or_loan(env)
    if isinstance(env, VectorEnv):
        return env
    if isinstance(creator, type) and env.unwrapped.spec is None:
        env.unwrapped.spec = EnvSpec(spec.id, cast(Any, creator), kwargs=kwargs)
    return _limited(env, max_episode_steps) if max_episode_steps else env


def _limited(env: gym.Env, steps: int) -> gym.Env:
    """In place of a shorter limit that it came with, as for a registered id."""
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.TimeLimit) and layer._max_episode_steps < steps:
            if isinstance(env, LOANS):
                _say_limit_stays(layer._max_episode_steps)
            else:
                layer._max_episode_steps = steps
    return gym.wrappers.TimeLimit(env, steps)


@cache
def _say_limit_stays(steps: int) -> None:
    logging.getLogger(__name__).warning(
        "env.max_episode_steps cannot lift this environment's own limit of %s steps.", steps
    )


def _first_copy(vector: VectorEnv, config: EnvConfig) -> gym.Env:
    if config.frame_stack > 1:
        vector.close()
        raise InputError("env.frame_stack cannot reach into a vector environment. Stack within it.")
    view, limit = FirstCopy(vector), config.max_episode_steps
    if limit and view.time_limit and view.time_limit < limit:
        _say_limit_stays(int(view.time_limit))
    limit = min(filter(None, (limit, view.time_limit)), default=None)
    return gym.wrappers.TimeLimit(view, int(limit)) if limit else view


def _stacked(env: gym.Env, frames: int) -> gym.Env:
    # Told to pad with the first frame, the wrapper still makes zeros, which text cannot be.
    filler = env.observation_space.sample()
    stacked: Any = gym.wrappers.FrameStackObservation(env, frames, padding_type=filler)
    stacked.padding_type = "reset"
    return stacked


def _require_mode(spec: EnvSpec, mode: str, modes: list[str] | None) -> None:
    if modes is not None and mode not in modes:
        raise InputError(f"{spec.id} cannot be shown: '{mode}' is not in its render_modes.")


def _render_modes(creator: Any) -> list[str] | None:
    """None if only an instance can tell, as with a function or a wrapper class."""
    metadata = getattr(creator, "metadata", None)
    return metadata.get("render_modes") if isinstance(metadata, dict) else None


def frame_rate(env: gym.Env) -> float:
    return env.metadata.get("render_fps") or _USUAL_FRAME_RATE


def _in_a_window(env: gym.Env) -> gym.Env:
    import_extra("pygame", "video", "Playing in a window")
    paced = gym.Wrapper[Any, Any, Any, Any](env)
    paced.metadata = env.metadata | {"render_fps": frame_rate(env)}
    return gym.wrappers.HumanRendering(paced)


@cache
def _mujoco_warning(message: str) -> None:
    """Once each. Left to itself, MuJoCo prints for every copy and drops a log file here."""
    if "deprecated" not in message:
        logging.getLogger(__name__).warning("MuJoCo: %s", message)


def _wrapper_class(path: str, scope: ImportScope, of_vector: bool) -> Any:
    home, base, name = "gymnasium.wrappers", gym.Wrapper, "gymnasium.Wrapper"
    if of_vector:
        home, base, name = f"{home}.vector", gym.vector.VectorWrapper, "VectorWrapper"  # type: ignore[assignment]
    if isinstance(path, Live):
        return path.value
    return scope.subclass(path if ":" in path or "." in path else f"{home}:{path}", base, name)
