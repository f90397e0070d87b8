"""A short trial of an environment, for the mistakes that would spoil training quietly."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rltrain.config.imports import ImportScope
from rltrain.config.schema import EnvConfig
from rltrain.envs.actions import sample_action
from rltrain.envs.failures import blaming_environment
from rltrain.envs.generators import keeping_globals
from rltrain.envs.making import make_env
from rltrain.envs.pool import choice_fault
from rltrain.envs.readings import find_in_info, mask_of, read_reward
from rltrain.envs.spaces import Spaces
from rltrain.errors import InputError

STEPS = 200


class Trial(NamedTuple):
    observation_space: str
    action_space: str
    warnings: list[str]


class _Moment(NamedTuple):
    observation: Any
    reward: Any
    ended: bool
    info: dict[str, Any]
    mask: Any


def try_out(config: EnvConfig, scope: ImportScope, spaces: Spaces) -> Trial:
    """Raises InputError for what would stop a run, and returns the rest as warnings."""
    with keeping_globals(), blaming_environment(), make_env(config, scope) as env:
        moments = list(_play(env))
    for step, moment in enumerate(moments):
        _require_usable(moment, spaces, f"{config.id}, within {step} steps,")
    observations = [moment.observation for moment in moments]
    warnings = []
    if not all(map(env.observation_space.contains, observations)):
        warnings.append("Some observations are outside observation_space, in value or in dtype.")
    if moments[0].mask is not None and not config.action_mask:
        warnings.append("It offers an action mask. Set env.action_mask=true to use it.")
    endings = [moment.info for moment in moments if moment.ended]
    for key in config.log_info:
        if endings and all(find_in_info(info, key) is None for info in endings):
            warnings.append(f"env.log_info: no episode ended with '{key}' in its info.")
    return Trial(str(env.observation_space), str(env.action_space), warnings)


def _play(env: gym.Env) -> Iterator[_Moment]:
    # A copy, since some environments replace their space at each reset.
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    ended = True
    mask = None
    for step in range(STEPS):
        if ended:
            (observation, info), reward, ended = env.reset(seed=None if step else 0), 0.0, False
            terminated = False
        else:
            outcome = env.step(sample_action(actions, mask))
            observation, reward, terminated, truncated, info = outcome  # type: ignore[assignment]
            ended = bool(terminated or truncated)
        mask = mask if terminated else mask_of(env, observation, info)
        yield _Moment(copy.deepcopy(observation), reward, ended, info, copy.deepcopy(mask))


def _require_usable(moment: _Moment, spaces: Spaces, who: str) -> None:
    arrays = spaces.empty(1)
    try:
        spaces.write(arrays, 0, moment.observation, moment.mask)
        reward = read_reward(moment.reward)
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"{who} broke Gymnasium's API: {error}.") from None
    fault = spaces.fault(arrays) if moment.ended else choice_fault(spaces, arrays)
    if fault := fault or (None if np.isfinite(reward) else "a non-finite reward"):
        raise InputError(f"{who} returned {fault.rstrip(',')}.")
