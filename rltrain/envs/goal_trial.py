"""A few steps that tell whether a task's goals can be relabelled, and how to call its rules."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from rltrain.config.imports import ImportScope, check_arguments
from rltrain.config.schema import EnvConfig
from rltrain.envs import turns
from rltrain.envs.actions import sample_action
from rltrain.envs.failures import blaming_environment
from rltrain.envs.generators import keeping_globals
from rltrain.envs.goals import GoalRules, Rule, method_of
from rltrain.envs.making import make_env
from rltrain.envs.plain_data import plain_copy
from rltrain.envs.readings import mask_of, read_reward
from rltrain.envs.relabelling import Moment, as_arrays, unexplained
from rltrain.errors import InputError

# A prime, so that a function which takes a batch for one goal is unlikely to fit by its shape.
_STEPS = 11


class _Obstacle(Exception):
    pass


def try_goals(config: EnvConfig, scope: ImportScope) -> GoalRules | str:
    """The rules, or why there can be no hindsight."""
    names = ("compute_reward", "compute_terminated")
    rules = [Rule(name, _named_function(name, config, scope)) for name in names]
    turns.make_room()
    with keeping_globals(), blaming_environment(), make_env(config, scope) as env:
        try:
            return _examine(env, list(_play(env, config.frame_stack)), *rules)
        except _Obstacle as obstacle:
            found = str(obstacle)
    if any(rule.function for rule in rules):
        raise InputError(f"Hindsight replay cannot use the functions that `env` names: {found}.")
    return found


def _named_function(name: str, config: EnvConfig, scope: ImportScope) -> Any:
    if (named := getattr(config, name)) is None:
        return None
    scope.require_harmless(named.id, named.kwargs)
    function = scope.function(named.id)
    check_arguments(function, f"env.{name}: {named.id}", "achieved", "desired", {}, **named.kwargs)
    return partial(function, **named.kwargs)


def _play(env: gym.Env, frame_stack: int) -> Iterator[Moment]:
    def goal(name: str) -> np.ndarray:
        return np.array(observation[name][-1] if frame_stack > 1 else observation[name])

    terminated = truncated = True
    for step in range(_STEPS):
        if terminated or truncated:
            observation, info = env.reset(seed=step)
            env.action_space.seed(step)
        aim, action = (
            goal("desired_goal"),
            sample_action(env.action_space, mask_of(env, observation, info)),
        )
        observation, reward, terminated, truncated, info = env.step(action)
        achieved, desired = goal("achieved_goal"), goal("desired_goal")
        outcome = read_reward(reward), bool(terminated), bool(truncated)
        yield Moment(achieved, desired, (desired != aim).any(), *outcome, step, plain_copy(info))


def _examine(env: Any, moments: list[Moment], reward: Rule, terminated: Rule) -> GoalRules:
    real = as_arrays(moments, dtype := str(env.observation_space["achieved_goal"].dtype))
    pays, ends = (_working_form(rule, env, real) for rule in (reward, terminated))
    if pays is None:
        raise _Obstacle("the environment has no compute_reward. Name one in env.compute_reward")
    computed = pays.apply(real.achieved, real.desired, real.info, env)
    # An ending may pay for what no goal explains, such as a crash.
    for row in np.flatnonzero(unexplained(real, computed) * ~real.terminated):
        raise _Obstacle(
            f"a step paid {real.reward[row]:g} where compute_reward gives {computed[row]:g}. If a "
            "wrapper changes rewards or goals, give it a compute_reward to match"
        )
    return GoalRules(dtype, pays, ends)


def _working_form(rule: Rule, env: Any, real: Any) -> Rule | None:
    """Batched, if that gives what single calls do. None if the environment lacks the rule."""
    try:
        rule.function or method_of(env, rule.name)
    except AttributeError:
        return None
    # Reached goals and missed ones, so that the answers differ.
    desired = np.concatenate([real.desired, real.achieved, real.achieved[::-1]])
    question = np.concatenate([real.achieved] * 3), desired, np.tile(real.info, 3), env
    batched = rule._replace(batched=True)
    singly, together = (_answer(form, *question) for form in (rule, batched))
    if isinstance(singly, NotImplementedError):
        return None
    if not isinstance(together, Exception):
        return batched if isinstance(singly, Exception) or np.allclose(singly, together) else rule
    if isinstance(singly, Exception):
        raise _Obstacle(
            f"{rule.name}(achieved_goal, desired_goal, info) raised {singly!r}. Its `info` holds "
            "the step's numbers, text and arrays, and None for any other object"
        )
    return rule


def _answer(rule: Rule, *question: Any) -> np.ndarray | Exception:
    try:
        return rule.apply(*question)
    except Exception as error:
        return error
