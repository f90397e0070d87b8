"""Transitions in the order in which a network with memory learns from them."""

from typing import Any

import tensorflow as tf

from rltrain.rl.rollout import Rollout

# A leaf of such rows: 0 where an episode begins, and 1 where memory carries over.
CARRIES = "carries"


def in_sequences(batch: Rollout, steps: Any) -> Any:
    """Rows of `batch.flat`, copy after copy. `steps` is a tuple with an `observation`."""
    order = tf.transpose(batch.grid(tf.range(batch.size)))
    order = order[tf.transpose(batch.live)] if batch.padded else tf.reshape(order, [-1])
    carries = tf.cast(batch.flat(batch.time) > 0, tf.float32)[:, None]
    steps = steps._replace(observation=steps.observation | {CARRIES: carries})
    return tf.nest.map_structure(lambda rows: tf.gather(rows, order), steps)
