"""Monte Carlo control: Q(s, a) is the mean of the returns that followed it."""

import tensorflow as tf

from rltrain.algorithms.action_values import ActionValues
from rltrain.networks.table import QTable
from rltrain.rl.loops import Metrics
from rltrain.rl.random import Random
from rltrain.rl.returns import accumulate_backwards
from rltrain.rl.rollout import Observation, Rollout
from rltrain.rl.state import zeros


class MonteCarlo(ActionValues):
    def build(self) -> None:
        self.table = QTable(self.spaces)

    def prepare(self) -> None:
        self.visits = zeros(self.table.values.shape, tf.float64)

    def q_values(self, observation: Observation) -> tf.Tensor:
        return self.table(observation)

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        params = self.params
        sampled = batch.flat(accumulate_backwards(batch.reward, batch.discount(params.gamma)))
        cell = self.table.cell(*batch.flat((batch.observation, batch.action)))
        error = sampled - self.table.values.gather_nd(cell)
        counts = self.first_visits(batch, cell) if params.visits == "first" else tf.ones_like(error)
        if params.learning_rate is None:
            self.visits.scatter_nd_add(cell, tf.cast(counts, tf.float64))
            visits = tf.cast(self.visits.gather_nd(cell), tf.float32)
            self.table.values.scatter_nd_add(cell, counts * error / visits)
        else:
            self.table.nudge(cell, params.learning_rate * error, counts)
        return {"loss/q": tf.reduce_mean(tf.square(error)), "policy/epsilon": params.epsilon}

    def first_visits(self, batch: Rollout, cell: tf.Tensor) -> tf.Tensor:
        """1 where an episode meets a state and action for the first time."""
        time = batch.flat(batch.time)
        episode = batch.flat(tf.zeros_like(batch.time) + tf.range(self.num_envs, dtype=tf.int64))
        key = (cell[:, 0] * self.spaces.actions.width + cell[:, 1]) * self.num_envs + episode
        distinct, group = tf.unique(key)
        earliest = tf.math.unsorted_segment_min(time, group, tf.size(distinct))
        return tf.cast(time == tf.gather(earliest, group), tf.float32)
