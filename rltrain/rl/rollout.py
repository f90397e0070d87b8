"""A batch of experience, as every algorithm receives it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from rltrain.envs.spaces import Spaces

Observation = dict[str, tf.Tensor]
# For an agent with memory, one more leaf: what it remembers of the episode's earlier observations.
MEMORY = "memory"


class Rollout(NamedTuple):
    """Transitions laid out as [step, copy].

    `next_observation` is the true one, even where an episode ended. A batch of whole episodes has
    one in each column, and its length is known only at run time. It is padded with terminated
    steps of reward 0 and `time` -1.
    """

    observation: Observation
    action: tf.Tensor
    reward: tf.Tensor
    next_observation: Observation
    terminated: tf.Tensor
    truncated: tf.Tensor  # by a time limit; never together with `terminated`
    time: tf.Tensor  # steps since the episode began
    raw_reward: tf.Tensor  # before clipping and scaling

    @property
    def padded(self) -> bool:
        return self.reward.shape[0] is None

    @property
    def live(self) -> tf.Tensor:
        return self.time >= 0

    @property
    def size(self) -> Any:
        if self.padded:
            return tf.reduce_sum(tf.cast(self.live, tf.int64))
        return self.reward.shape.num_elements()

    @property
    def continues(self) -> tf.Tensor:
        """1 where the column's next step belongs to the same episode."""
        return tf.cast(~(self.terminated | self.truncated), tf.float32)

    def discount(self, gamma: tf.Tensor) -> tf.Tensor:
        """γ(1 − d), where d is 1 on termination only."""
        return tf.where(self.terminated, 0.0, gamma)

    def flat(self, grids: Any) -> Any:
        """[step, copy, ...] to one row per real transition."""

        def flatten(grid: tf.Tensor) -> tf.Tensor:
            if self.padded:
                return tf.gather_nd(grid, tf.where(self.live))
            return tf.reshape(grid, [self.size, *grid.shape[2:]])

        return tf.nest.map_structure(flatten, grids)

    def grid(self, rows: tf.Tensor) -> tf.Tensor:
        """One number per real transition back to [step, copy], with 0 as padding."""
        if self.padded:
            return tf.scatter_nd(tf.where(self.live), rows, tf.shape(self.time, tf.int64))
        return tf.reshape(rows, self.reward.shape)

    def each(self, function: Callable[..., tf.Tensor], *grids: Any) -> tf.Tensor:
        """Apply a function of flat batches, such as a value network, to every transition."""
        return self.grid(function(*self.flat(grids)))


def rows_of(observation: Observation) -> Any:
    """The batch size: a Python number where it is known while tracing."""
    leaf = next(iter(observation.values()))
    return tf.shape(leaf)[0] if leaf.shape[0] is None else leaf.shape[0]


def observation_specs(
    spaces: Spaces, *batch: int | None, memory: int = 0
) -> dict[str, tf.TensorSpec]:
    specs = {leaf.name: tf.TensorSpec((*batch, *leaf.shape), leaf.dtype) for leaf in spaces.leaves}
    return specs | ({MEMORY: tf.TensorSpec((*batch, memory))} if memory else {})


def rollout_specs(spaces: Spaces, *batch: int | None, memory: int = 0) -> Rollout:
    observation, actions = observation_specs(spaces, *batch, memory=memory), spaces.actions
    number, flag = tf.TensorSpec(batch, tf.float32), tf.TensorSpec(batch, tf.bool)
    action = tf.TensorSpec((*batch, *actions.agent_shape), actions.agent_dtype)
    time = tf.TensorSpec(batch, tf.int64)
    return Rollout(observation, action, number, observation, flag, flag, time, number)
