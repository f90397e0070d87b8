"""The numbers and the action mask in what a step returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rltrain.envs.spaces import MASK


def read_reward(reward: Any) -> float:
    try:
        return float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise ValueError(f"step returned the reward {reward!r}, which is not one number") from None


def find_in_info(info: Mapping[str, Any], key: str) -> Any:
    """The value, or None. Dots lead into nested mappings, unless they are part of a key."""
    if key in info:
        return info[key]
    for outer, inner in info.items():
        if isinstance(inner, Mapping) and key.startswith(f"{outer}."):
            found = find_in_info(inner, key.removeprefix(f"{outer}."))
            if found is not None:
                return found
    return None


def read_figures(info: Mapping[str, Any], keys: Sequence[str]) -> dict[str, float]:
    figures = {}
    for key in keys:
        if (value := find_in_info(info, key)) is not None:
            try:
                figures[key] = float(np.asarray(value).item())
            except (TypeError, ValueError):
                raise ValueError(f"env.log_info: '{key}' is {value!r}, not one number") from None
    return figures


def mask_of(env: gym.Env, observation: Any, info: Mapping[str, Any]) -> Any:
    """From `info`, an `action_masks()` method or the observation. None if none has one."""
    if MASK in info:
        return info[MASK]
    if env.has_wrapper_attr("action_masks"):
        method = env.get_wrapper_attr("action_masks")
        return method() if callable(method) else method
    if isinstance(observation, Mapping) and MASK in observation:
        stacked = isinstance(env, gym.wrappers.FrameStackObservation)
        return observation[MASK][-1] if stacked else observation[MASK]
    return None
