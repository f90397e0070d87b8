"""Atari games with the standard preprocessing: 84x84 grey frames, every fourth."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rltrain.errors import import_extra

# Thirty minutes of play, in agent steps.
TIME_LIMIT = 27_000
DEFAULTS = {"frame_stack": 4, "clip_reward": 1.0}


def looks_like_atari(name: str) -> bool:
    return name.upper().startswith("ALE/") or "NoFrameskip" in name


def register() -> None:
    ale_py = import_extra("ale_py", "atari", "Atari")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def has_screen(spec: EnvSpec, kwargs: dict[str, Any]) -> bool:
    is_atari = str(spec.entry_point).startswith("ale_py.")
    return is_atari and {**spec.kwargs, **kwargs}.get("obs_type") != "ram"


def make(spec: EnvSpec, kwargs: dict[str, Any]) -> gym.Env:
    import_extra("cv2", "atari", "Atari").setNumThreads(1)
    # The wrapper skips frames and reads the screen itself, so the game's own copy is the cheapest.
    game = gym.make(spec, disable_env_checker=True, **{**kwargs, "frameskip": 1, "obs_type": "ram"})
    height, width = game.unwrapped.ale.getScreenDims()  # type: ignore[attr-defined]
    game.observation_space = gym.spaces.Box(0, 255, (height, width, 3), np.uint8)
    return gym.wrappers.AtariPreprocessing(game, frame_skip=kwargs.get("frameskip", 4))
