"""From an `env` section to one Gymnasium environment, with a mend for each usual mistake."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rltrain.config.imports import ImportScope, check_arguments
from rltrain.config.schema import EnvConfig
from rltrain.envs import atari
from rltrain.envs.arguments import as_meant
from rltrain.envs.failures import blaming_environment
from rltrain.errors import InputError, import_extra, missing_extra, suggest

OLD_API = (
    "Port it to Gymnasium: subclass gymnasium.Env, let reset(*, seed=None, options=None) return "
    "(observation, info), and let step return (observation, reward, terminated, truncated, info)."
)
_USUAL_FRAME_RATE = 30


def make_env(config: EnvConfig, scope: ImportScope, render_mode: str | None = None) -> gym.Env:
    scope.require_harmless(config.id, config.kwargs)
    for named in config.wrappers:
        scope.require_harmless(named.id, named.kwargs)
    with blaming_environment():
        spec = find_spec(config.id, scope)
        wrappers = [(_wrapper_class(named.id, scope), named.kwargs) for named in config.wrappers]
        modes = _render_modes(creator_of(spec)) or []
        needs_window = render_mode == "human" and "human" not in modes and "rgb_array" in modes
        mode = "rgb_array" if needs_window else render_mode
        kwargs = {**config.kwargs, **({"render_mode": mode} if mode else {})}
        kwargs = as_meant(creator_of(spec), kwargs, f"env.kwargs: {spec.id}", spec.kwargs)
        if atari.has_screen(spec, kwargs):
            env = atari.make(spec, kwargs)
            limit = config.max_episode_steps or atari.TIME_LIMIT
            env = gym.wrappers.TimeLimit(env, limit)
        else:
            env = _make(spec, kwargs, config.max_episode_steps)
        for wrapper, wrapper_kwargs in wrappers:
            label = f"The wrapper {wrapper.__name__}"
            check_arguments(wrapper, label, env, **wrapper_kwargs)
            env = wrapper(env, **as_meant(wrapper, wrapper_kwargs, label))
        if config.frame_stack > 1:
            env = gym.wrappers.FrameStackObservation(env, config.frame_stack, padding_type="reset")
        return _in_a_window(env) if needs_window else env


def find_spec(env_id: str, scope: ImportScope) -> EnvSpec:
    module, _, name = env_id.strip().rpartition(":")
    if module:
        scope.module(module)
    if name not in gym.registry and atari.may_have(name):
        atari.register()
    if name in gym.registry:
        return gym.registry[name]
    if module and isinstance(getattr(scope.module(module), name, None), type):
        return EnvSpec(
            name, entry_point=scope.subclass(env_id, gym.Env, f"gymnasium.Env. {OLD_API}")
        )
    stem = name.lower().partition("-v")[0]
    versions = [
        spec for spec in gym.registry.values() if spec.id.lower().partition("-v")[0] == stem
    ]
    if versions:
        hint = f"Did you mean '{max(versions, key=lambda spec: spec.version or 0).id}'?"
    elif not (hint := suggest(name, gym.registry)).startswith("Did"):
        hint = "For your own, write module:Name-v0, where the module registers it."
    raise InputError(f"There is no environment '{name}'. {hint}")


def creator_of(spec: EnvSpec) -> Any:
    """The class or function that makes the environment."""
    if not isinstance(spec.entry_point, str):
        return spec.entry_point
    with _naming_what_is_missing(spec), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return load_env_creator(spec.entry_point)


def layers(env: gym.Env) -> list[gym.Env]:
    """The wrappers from the outside in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def _make(spec: EnvSpec, kwargs: dict[str, Any], max_episode_steps: int | None) -> gym.Env:
    creator = creator_of(spec)
    if isinstance(creator, type) and not issubclass(creator, gym.Env):
        raise InputError(f"{spec.id} is not a gymnasium.Env. {OLD_API}")
    if "mujoco" in sys.modules:
        sys.modules["mujoco"].set_mju_user_warning(_mujoco_warning)
    modes = _render_modes(creator)
    if (mode := kwargs.get("render_mode")) and modes is not None and mode not in modes:
        raise InputError(f"{spec.id} cannot be shown: '{mode}' is not in its render_modes.")
    check_arguments(creator, f"env.kwargs: {spec.id}", **{**spec.kwargs, **kwargs})
    with _naming_what_is_missing(spec):
        return gym.make(spec, max_episode_steps, disable_env_checker=True, **kwargs)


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


@contextmanager
def _naming_what_is_missing(spec: EnvSpec) -> Iterator[None]:
    try:
        yield
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        for extra in ("box2d", "mujoco"):
            if str(spec.entry_point).startswith(f"gymnasium.envs.{extra}"):
                raise missing_extra(spec.id, extra) from error
        raise InputError(f"{spec.id} cannot be made: {error}") from error


@cache
def _mujoco_warning(message: str) -> None:
    """Once each. Left to itself, MuJoCo prints for every copy and drops a log file here."""
    if "deprecated" not in message:
        logging.getLogger(__name__).warning("MuJoCo: %s", message)


def _wrapper_class(path: str, scope: ImportScope) -> Any:
    qualified = path if ":" in path or "." in path else f"gymnasium.wrappers:{path}"
    return scope.subclass(qualified, gym.Wrapper, "gymnasium.Wrapper")
