"""Action values as a table over finite observations."""

import tensorflow as tf

from rltrain.envs.spaces import Spaces
from rltrain.rl.rollout import Observation
from rltrain.rl.state import Stateful, zeros


class QTable(Stateful):
    def __init__(self, spaces: Spaces) -> None:
        self._leaves = spaces.observed
        self.values = zeros((spaces.states, spaces.actions.width))

    def __call__(self, observation: Observation) -> tf.Tensor:
        return tf.gather(self.values, self.state(observation))

    def state(self, observation: Observation) -> tf.Tensor:
        """Each observation's row."""
        row = 0
        for leaf in self._leaves:
            parts = tf.unstack(tf.reshape(observation[leaf.name], [-1, len(leaf.sizes)]), axis=1)
            for part, start, size in zip(parts, leaf.starts, leaf.sizes, strict=True):
                row = row * size + (part - start)
        return row

    def cell(self, observation: Observation, action: tf.Tensor) -> tf.Tensor:
        return tf.stack([self.state(observation), action], axis=1)

    def nudge(self, cell: tf.Tensor, change: tf.Tensor, counts: tf.Tensor) -> None:
        """Move each cell by the mean of its changes, so that many visits at once cannot overshoot.

        `counts` is 1 for the rows that take part, and 0 for the others.
        """
        if cell.shape[0] != 1:
            counts = tf.math.divide_no_nan(counts, _total_per_cell(cell, counts, self.values.shape))
        self.values.scatter_nd_add(cell, counts * change)


def _total_per_cell(cell: tf.Tensor, counts: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    """For each row, the sum of `counts` over the rows in the same cell."""
    rows = cell.shape[0]
    if rows is not None and rows * rows < shape.num_elements():
        key = cell[:, 0] * shape[1] + cell[:, 1]
        return tf.reduce_sum(tf.where(key[:, None] == key, counts, 0.0), axis=1)
    return tf.gather_nd(tf.scatter_nd(cell, counts, tf.cast(shape, tf.int64)), cell)
