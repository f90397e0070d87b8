"""Actions on the agent's scale: drawing them, and turning them into the environment's."""

import math

import numpy as np
import tensorflow as tf

from rltrain.envs.actions import Actions
from rltrain.envs.spaces import MASK
from rltrain.rl.distributions import (
    Categorical,
    Distribution,
    Gaussian,
    Mixed,
    mixed_action,
    only_allowed,
)
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, rows_of


def categorical(actions: Actions, logits: tf.Tensor, observation: Observation) -> Categorical:
    parts = None if actions.kind == "discrete" else actions.sizes
    return Categorical.from_logits(only_allowed(logits, observation.get(MASK)), parts)


def distribution(
    actions: Actions, outputs: tf.Tensor, log_std: tf.Tensor | None, observation: Observation
) -> Distribution:
    """`outputs` holds the logits of every choice, then the mean of every amount."""
    if not actions.has_amounts:
        return categorical(actions, outputs, observation)
    if actions.continuous:
        return Gaussian(outputs, log_std)
    logits, means = outputs[:, : actions.mask_width], outputs[:, actions.mask_width :]
    return Mixed(categorical(actions, logits, observation), Gaussian(means, log_std))


def uniform_action(actions: Actions, observation: Observation, random: Random) -> tf.Tensor:
    """Any allowed action; standard normal along a dimension that has no bounds."""
    if actions.continuous:
        return _uniform_amounts(actions, random)
    if actions.kind == "discrete" and MASK not in observation:
        return random.integers(actions.width)
    logits = tf.zeros([rows_of(observation), actions.mask_width])
    choices = categorical(actions, logits, observation).sample(random)
    if actions.has_amounts:
        return mixed_action(choices, _uniform_amounts(actions, random))
    return choices


def _uniform_amounts(actions: Actions, random: Random) -> tf.Tensor:
    shape = (len(actions.low),)
    within = random.uniform(shape) * 2 - 1
    if actions.bounded:
        return within
    return tf.where(actions.bounded_elements, within, random.normal(shape))


def greedy_action(q_values: tf.Tensor, observation: Observation) -> tf.Tensor:
    return tf.argmax(only_allowed(q_values, observation.get(MASK)), axis=-1)


def epsilon_greedy(q_values: tf.Tensor, observation: Observation, epsilon: tf.Tensor) -> tf.Tensor:
    """The probability of each action. Ties share the greedy mass."""

    def uniform_over(chosen: tf.Tensor) -> tf.Tensor:
        weight = tf.cast(chosen, tf.float32)
        return weight / tf.maximum(tf.reduce_sum(weight, axis=-1, keepdims=True), 1.0)

    scores = only_allowed(q_values, observation.get(MASK))
    best = scores >= tf.reduce_max(scores, axis=-1, keepdims=True)
    allowed = observation.get(MASK, tf.ones_like(best))
    return epsilon * uniform_over(allowed) + (1 - epsilon) * uniform_over(best)


def draw(weights: tf.Tensor, random: Random) -> tf.Tensor:
    """An index along the last axis, in proportion to `weights`. Never one of weight 0."""
    waiting_time = -tf.math.log(random.uniform((weights.shape[-1],)))
    return tf.argmax(weights / waiting_time, axis=-1)


def to_environment(actions: Actions, action: tf.Tensor) -> tf.Tensor:
    """Members of the action space, with its offsets, bounds, shape and dtype."""
    if actions.parts:
        parts = to_parts(actions, action)
        flat = [tf.reshape(part, [-1, part.shape[1:].num_elements()]) for part in parts]
        return tf.concat([tf.cast(part, actions.dtype) for part in flat], axis=1)
    if actions.continuous:
        exact = np.float32 if actions.dtype == "float32" else np.float64
        low, high, bounded = np.array(actions.low), np.array(actions.high), actions.bounded_elements
        start, end = np.where(bounded, low, -1), np.where(bounded, high, 1)
        action = tf.cast(action, exact) * exact((end - start) / 2) + exact((end + start) / 2)
        action = tf.minimum(tf.maximum(action, exact(low)), exact(high))
        if not np.issubdtype(actions.dtype, np.floating):
            action = tf.round(action)
    elif any(actions.starts):
        action += np.reshape(actions.starts, actions.agent_shape)
    return tf.cast(tf.reshape(action, [-1, *actions.shape]), actions.dtype)


def to_parts(actions: Actions, action: tf.Tensor) -> list[tf.Tensor]:
    """Members of the space of each of `actions.leaves()`."""
    if not actions.parts:
        return [to_environment(actions, action)]
    # Where the next choice stands in the agent's action, and the next amount.
    places, parts = [0, len(actions.sizes)], []
    for _, part in actions.leaves():
        start = places[part.continuous]
        end = places[part.continuous] = start + math.prod(part.shape)
        own = tf.reshape(action[:, start:end], [-1, *part.agent_shape])
        parts.append(to_environment(part, tf.cast(own, part.agent_dtype)))
    return parts
