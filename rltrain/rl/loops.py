"""Loops of updates that stay inside a compiled program."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from rltrain.rl.random import Random

Metrics = dict[str, tf.Tensor]
# How many minibatches a set of metrics stands for; 1 where it is left out.
UPDATES = "updates"
MAX_METRICS = 24


def pack(metrics: Metrics) -> tuple[list[str], tf.Tensor]:
    """The names, and a fixed-size vector: the number of updates, then each metric times it."""
    names = sorted(metrics.keys() - {UPDATES})
    if len(names) > MAX_METRICS:
        raise ValueError(f"an algorithm may report {MAX_METRICS} metrics at most")
    values = tf.stack([1.0, *(tf.cast(metrics[name], tf.float32) for name in names)])
    weighted = tf.cast(metrics.get(UPDATES, 1), tf.float32) * values
    return names, tf.pad(weighted, [[0, MAX_METRICS - len(names)]])


def repeat(
    count: Any,
    update: Callable[[tf.Tensor], Metrics],
    until: Callable[[Metrics], tf.Tensor] | None = None,
) -> Metrics:
    """Call `update(0)`, `update(1)`, ... and average their metrics."""
    if isinstance(count, int) and count == 1:
        return update(tf.constant(0))
    names: list[str] = []

    def body(index: tf.Tensor, sums: tf.Tensor, stop: tf.Tensor) -> tuple:
        metrics = update(index)
        names[:], weighted = pack(metrics)
        return index + 1, sums + weighted, until(metrics) if until else stop

    limit = tf.cast(count, tf.int32)
    start = (0, tf.zeros(MAX_METRICS + 1), tf.constant(False))
    _, sums, _ = tf.while_loop(lambda index, _, stop: (index < limit) & ~stop, body, start)
    means = tf.unstack(sums[1:] / tf.maximum(sums[0], 1.0))
    return {UPDATES: sums[0], **dict(zip(names, means, strict=False))}


def train_epochs(
    samples: Any,
    update: Callable[[Any], Metrics],
    epochs: int,
    batch_size: int,
    random: Random,
    until: Callable[[Metrics], tf.Tensor] | None = None,
    together: int = 1,
) -> Metrics:
    """Pass over `samples` in shuffled minibatches. `until` sees each epoch's metrics.

    A last minibatch that falls short is filled from the start of the shuffled order. Rows stay
    in runs of `together`, and a minibatch is a whole number of runs.
    """
    size = tf.nest.flatten(samples)[0].shape[0]
    if batch_size >= size:
        return repeat(epochs, lambda _: update(samples), until)
    size, batch_size = size // together, max(1, batch_size // together)
    minibatches = -(-size // batch_size)

    def epoch(index: tf.Tensor) -> Metrics:
        order = random.fork(index).permutation(size)
        order = tf.concat([order, order[: minibatches * batch_size - size]], axis=0)
        if together > 1:
            order = order[:, None] * together + tf.range(together)
        order = tf.reshape(order, [minibatches, batch_size * together])

        def minibatch(number: tf.Tensor) -> Metrics:
            rows = tf.gather(order, number)
            return update(tf.nest.map_structure(lambda column: tf.gather(column, rows), samples))

        return repeat(minibatches, minibatch)

    return repeat(epochs, epoch, until)
