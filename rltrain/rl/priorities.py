"""Sampling in proportion to priority, in time logarithmic in the capacity."""

import tensorflow as tf

from rltrain.rl.actions import draw
from rltrain.rl.distributions import take
from rltrain.rl.random import Random
from rltrain.rl.state import Stateful, zeros

_FAN_OUT = 16


class SumTree(Stateful):
    """`levels[0]` holds the priorities in rows. Each higher level holds the row sums below it."""

    def __init__(self, capacity: int) -> None:
        self.levels: list[tf.Variable] = []
        while not self.levels or capacity > 1:
            capacity = -(-capacity // _FAN_OUT)
            self.levels.append(zeros((capacity, _FAN_OUT)))

    def set(self, index: tf.Tensor, priority: tf.Tensor) -> None:
        for level in self.levels:
            level.scatter_nd_update(tf.stack([index // _FAN_OUT, index % _FAN_OUT], 1), priority)
            # Sums are made afresh, so rounding errors never build up.
            index //= _FAN_OUT
            priority = tf.reduce_sum(tf.gather(level, index), axis=1)

    def get(self, index: tf.Tensor) -> tf.Tensor:
        return take(tf.gather(self.levels[0], index // _FAN_OUT), index % _FAN_OUT)

    def sample(self, count: int, random: Random) -> tf.Tensor:
        index, random = tf.zeros(count, tf.int64), random.per_row(count)
        for level in reversed(self.levels):
            index = index * _FAN_OUT + draw(tf.gather(level, index), random)
        return index
