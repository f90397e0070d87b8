"""Copies of a Gymnasium environment, stepped together in this thread."""

import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from rltrain.config.imports import ImportScope
from rltrain.config.schema import EnvConfig
from rltrain.envs.failures import (
    FAILURES,
    EnvironmentHung,
    blaming_environment,
    environment_failure,
)
from rltrain.envs.making import make_env
from rltrain.envs.readings import read_figures, read_reward
from rltrain.envs.seeds import EpisodeSeeds
from rltrain.envs.spaces import MASK, Spaces, all_finite
from rltrain.envs.task import Task
from rltrain.errors import RltrainError
from rltrain.stop_signals import StopRequest

log = logging.getLogger(__name__)

_LARGEST_REWARD = float(np.finfo(np.float32).max)

Leaves = list[np.ndarray]


class Recipe(NamedTuple):
    """How to make copies, in this process or another."""

    config: EnvConfig
    scope: ImportScope
    spaces: Spaces
    cap: int | None = None  # where episodes are cut, to begin with
    render_mode: str | None = None
    wrap: Callable[[gym.Env], gym.Env] | None = None
    # Its transition table leaves nothing to chance, so a deterministic policy that loops is lost.
    deterministic: bool = False

    @classmethod
    def of(cls, config: EnvConfig, scope: ImportScope, task: Task) -> "Recipe":
        cap = None if task.time_limit else config.cap
        model = task.model() if cap and task.model else None
        deterministic = model is not None and bool((model.probability.max(axis=-1) == 1).all())
        return cls(config, scope, task.spaces, cap, deterministic=deterministic)


class Episode(NamedTuple):
    """A finished episode, with its raw return."""

    copy: int
    total_reward: float
    length: int
    terminated: bool
    info: dict[str, float]


class Step(NamedTuple):
    """One step of every copy. A copy that sat out has `time` -1."""

    reached: Leaves  # the true next observation, even where an episode ended
    observation: Leaves  # what to act on next
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    time: np.ndarray
    finished: list[Episode]


class Bookmark(NamedTuple):
    """A copy's place: a seeded episode, and the actions taken in it."""

    episode: int
    actions: np.ndarray = np.zeros(0)


class Pool(Protocol):
    def start(self, bookmarks: Sequence[Bookmark | None]) -> Leaves:
        """Put each copy at its bookmark, or leave it where it is for None."""

    def step(self, actions: np.ndarray, active: Sequence[bool] | None, cap: int | None) -> Step:
        """Step the active copies, and reset those whose episode ends or is `cap` steps long."""

    def close(self) -> None: ...


class Copy:
    def __init__(self, recipe: Recipe, seeds: EpisodeSeeds) -> None:
        self.env = make_env(recipe.config, recipe.scope, recipe.render_mode)
        if recipe.wrap is not None:
            self.env = recipe.wrap(self.env)
        self.seeds = seeds
        self.spaces = recipe.spaces

    def reset(self, episode: int) -> tuple[Any, dict[str, Any]]:
        self.episode = episode
        self.length = 0
        self.total_reward = 0.0
        return self.env.reset(seed=self.seeds(episode))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, raw_reward, terminated, truncated, info = self.env.step(action)
        reward = raw_reward if type(raw_reward) is float else read_reward(raw_reward)
        self.length += 1
        self.total_reward += reward
        return observation, reward, terminated, truncated, info

    def go_to(self, bookmark: Bookmark) -> tuple[Any, dict[str, Any]]:
        observation, info = self.reset(bookmark.episode)
        for action in self.spaces.actions.members(bookmark.actions):
            observation, _, terminated, truncated, info = self.step(action)
            if terminated or truncated:
                return self.reset(bookmark.episode + 1)
        return observation, info


class LocalPool:
    def __init__(self, recipe: Recipe, seeds: Sequence[EpisodeSeeds]) -> None:
        self._spaces = recipe.spaces
        # Nothing follows a terminal step, so it may leave its mask out.
        self._no_mask = np.ones(recipe.spaces.actions.mask_width, bool)
        self._info_keys = recipe.config.log_info
        self._observation = recipe.spaces.empty(len(seeds))
        self._copies: list[Copy] = []
        try:
            for stream in seeds:
                self._copies.append(Copy(recipe, stream))
        except BaseException:
            with suppress(RltrainError):
                self.close()
            raise

    def start(self, bookmarks: Sequence[Bookmark | None]) -> Leaves:
        self._observation = [leaf.copy() for leaf in self._observation]
        with blaming_environment():
            for row, (copy, bookmark) in enumerate(zip(self._copies, bookmarks, strict=True)):
                if bookmark is not None:
                    observation, info = copy.go_to(bookmark)
                    self._spaces.write(self._observation, row, observation, info.get(MASK))
        return self._observation

    def step(self, actions: np.ndarray, active: Sequence[bool] | None, cap: int | None) -> Step:
        count, write = len(self._copies), self._spaces.write
        reached = [leaf.copy() for leaf in self._observation]
        reward, time = np.zeros(count), np.empty(count, np.int64)
        terminated, truncated = np.zeros(count, bool), np.zeros(count, bool)
        finished = []
        members = self._spaces.actions.members(actions)
        try:
            for row, copy in enumerate(self._copies):
                if active is not None and not active[row]:
                    time[row], terminated[row] = -1, True
                    continue
                time[row] = copy.length
                observation, reward[row], ended, cut, info = copy.step(members[row])
                write(reached, row, observation, info.get(MASK, self._no_mask if ended else None))
                if ended or cut or copy.length == cap:
                    terminated[row], truncated[row] = bool(ended), not ended
                    figures = read_figures(info, self._info_keys)
                    finished.append(
                        Episode(row, copy.total_reward, copy.length, bool(ended), figures)
                    )
            self._observation = [leaf.copy() for leaf in reached] if finished else reached
            for episode in finished:
                copy = self._copies[episode.copy]
                observation, info = copy.reset(copy.episode + 1)
                write(self._observation, episode.copy, observation, info.get(MASK))
        except FAILURES as error:
            raise environment_failure(error) from error
        return Step(reached, self._observation, reward, terminated, truncated, time, finished)

    def close(self, after_each: Callable[[], object] = bool) -> None:
        failures: list[RltrainError] = []
        # After two that hung, the rest are not worth the wait.
        while self._copies and sum(isinstance(f, EnvironmentHung) for f in failures) < 2:
            try:
                with blaming_environment():
                    self._copies.pop().env.close()
            except RltrainError as failure:
                failures.append(failure)
            after_each()
        report_closing(failures)


def report_closing(failures: Sequence[RltrainError]) -> None:
    """Raise the first, unless that would make a failure of a stop, or hide an earlier failure."""
    if failures and not StopRequest.received() and sys.exception() is None:
        raise failures[0]
    for failure in failures[:1]:
        log.warning("While closing: %s", failure)


def step_fault(spaces: Spaces, step: Step) -> str | None:
    """What the environment returned that nothing can learn from, if anything."""
    if np.count_nonzero(np.abs(step.reward) <= _LARGEST_REWARD) < len(step.reward):
        if not all_finite(step.reward):
            return "a non-finite reward"
        return f"a reward of {max(step.reward, key=abs):.3g}, which is too large for float32,"
    # Nothing is chosen at an episode's last observation, so its mask may allow nothing.
    return (spaces.fault(step.reached) if step.finished else None) or choice_fault(
        spaces, step.observation
    )


def choice_fault(spaces: Spaces, observation: Leaves) -> str | None:
    """What is wrong with observations that are to be acted on, if anything."""
    if spaces.masked and spaces.actions.none_allowed(observation[-1]).any():
        return "an action mask that allows nothing, in an episode that has not ended,"
    return spaces.fault(observation)
