"""EnvPool's tasks, as vector environments that keep to Gymnasium's rules."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rltrain.errors import InputError, import_extra, suggest

PREFIX = "envpool:"


def creator(task: str) -> Callable[..., "EnvPoolTask"]:
    tasks = import_extra("envpool", "envpool", "EnvPool").list_all_envs()
    if task not in tasks:
        hint = suggest(task, tasks)
        hint = hint if hint.startswith("Did") else "envpool.list_all_envs() names them."
        raise InputError(f"EnvPool has no task '{task}'. {hint}")
    return partial(EnvPoolTask, task)


class EnvPoolTask(VectorEnv):
    """EnvPool takes its seed only when it is made, and a partial reset gives only those rows."""

    def __init__(
        self, task: str, /, num_envs: int = 1, max_episode_steps: int | None = None, **kwargs: Any
    ) -> None:
        import envpool

        known = envpool.make_spec(task).config._asdict()
        for key in kwargs:
            if key in ("seed", "batch_size"):
                raise InputError(f"env.kwargs.{key} is rltrain's to set. Leave it out.")
            if key not in known and not key.startswith(("render_", "from_pixels")):
                raise InputError(f"env.kwargs: {task} takes no '{key}'. {suggest(key, known)}")
        kwargs |= {"max_episode_steps": max_episode_steps} if max_episode_steps else {}
        self._make = partial(envpool.make_gymnasium, task, num_envs=num_envs, **kwargs)
        with warnings.catch_warnings():
            # Its spaces are written in float64, and cast.
            warnings.filterwarnings("ignore", ".*precision lowered")
            self._pool = self._make()
            self.single_observation_space = self._pool.observation_space
            self.single_action_space = self._pool.action_space
        self.num_envs, self.render_mode = num_envs, kwargs.get("render_mode")
        self.metadata = {"autoreset_mode": AutoresetMode.DISABLED, "render_modes": ["rgb_array"]}
        self.max_episode_steps = self._pool.config["max_episode_steps"]
        self.reward_threshold = self._pool.spec.reward_threshold
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._pool = self._make(seed=seed % 2**30)
        if options is None:
            return self._pool.reset()
        rows = np.flatnonzero(options["reset_mask"]).astype(np.int32)
        observation, info = self._pool.reset(rows)
        return self._spread(observation, info["env_id"]), self._spread(info, info["env_id"])

    def step(self, actions: Any) -> Any:
        return self._pool.step(actions)

    def render(self) -> Any:
        return self._pool.render()

    def close_extras(self) -> None:
        self._pool.close()

    def _spread(self, values: Any, rows: np.ndarray) -> Any:
        """With a row for every copy. Only those that were reset mean anything."""
        if isinstance(values, dict):
            return {key: self._spread(part, rows) for key, part in values.items()}
        whole = np.zeros((self.num_envs, *values.shape[1:]), values.dtype)
        whole[rows] = values
        return whole
