"""Scoring a policy on the real Gymnasium environment."""

from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from rltrain.config.fields import Role
from rltrain.config.loading import Document
from rltrain.config.overrides import flatten, long_form
from rltrain.config.roles import has_role
from rltrain.config.schema import Config
from rltrain.envs.inspection import inspect_task
from rltrain.envs.pool import Recipe
from rltrain.envs.seeds import Purpose
from rltrain.envs.source import warn_of_changes
from rltrain.errors import InputError
from rltrain.policies.evaluator import Evaluator
from rltrain.policies.scores import Evaluation

if TYPE_CHECKING:
    from rltrain.policies.policy import Policy


MAX_EPISODES = 10_000_000


def evaluate(
    policy: "Policy",
    episodes: int = 100,
    *,
    seed: int = 0,
    stochastic: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Play episodes that training never saw. `overrides` are `env.*` keys, for a variation."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes should be between 1 and {MAX_EPISODES:,}; got {episodes}.")
    return score(policy, recipe_for(policy, overrides or {}), episodes, seed, stochastic)


def score(
    policy: "Policy", recipe: Recipe, episodes: int, seed: int, stochastic: bool
) -> Evaluation:
    with closing(Evaluator(policy, recipe, episodes, seed, Purpose.SCORING)) as evaluator:
        evaluation = evaluator.play(stochastic)
    assert evaluation is not None
    return evaluation


def recipe_for(policy: "Policy", overrides: Mapping[str, Any]) -> Recipe:
    """The policy's own environment, or a variation that has the same spaces."""
    for key in flatten(long_form(overrides)):
        if not key.startswith("env.") or has_role(key, Role.POLICY):
            raise InputError(f"{key} is part of the trained policy. Only the environment can vary.")
    document = Document(policy.config.model_dump()).override(overrides)
    env, scope = document.validate(Config, document.values).env, policy.agent.setup.scope
    task = inspect_task(env, scope)
    warn_of_changes(policy.agent.setup.task.source, task.source)
    policy.spaces.require_same(task.spaces, f"The policy does not fit {env.id}")
    # A run keeps the reading of pictures that it began with.
    return Recipe.of(env, scope, task)._replace(spaces=policy.spaces.with_mask(task.spaces.masked))
