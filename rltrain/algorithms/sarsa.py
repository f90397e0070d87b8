"""SARSA (Rummery and Niranjan, 1994): Q-learning's update, towards r + γ(1 − d) · Q(s′, a′)."""

import tensorflow as tf

from rltrain.algorithms.q_learning import QLearning
from rltrain.rl.actions import epsilon_greedy
from rltrain.rl.distributions import take
from rltrain.rl.loops import Metrics
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, Rollout, rollout_specs
from rltrain.rl.state import zeros


class Sarsa(QLearning):
    def prepare(self) -> None:
        super().prepare()
        if not self.params.expected:
            specs = rollout_specs(self.spaces, 1, self.num_envs)
            self.waiting = tf.nest.map_structure(lambda spec: zeros(spec.shape, spec.dtype), specs)
            self.waiting.time.assign(self.waiting.time - 1)  # nothing waits yet

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        if self.params.expected:
            return self.fit_targets(
                batch, batch.each(self.expected, batch.next_observation), random
            )
        earlier = self.hold_back_last_step(batch)
        taken = earlier.each(
            lambda s, a: take(self.q_values(s), a), batch.observation, batch.action
        )
        # After a time limit no a′ is ever taken, so its expectation stands in.
        cut = batch.time == 0
        next_value = tf.where(cut, earlier.each(self.expected, earlier.next_observation), taken)
        return self.fit_targets(earlier, next_value, random)

    def expected(self, observation: Observation) -> tf.Tensor:
        q_values = self.q_values(observation)
        chance = epsilon_greedy(q_values, observation, self.epsilon())
        return tf.reduce_sum(chance * q_values, axis=1)

    def hold_back_last_step(self, batch: Rollout) -> Rollout:
        """The rollout one step earlier: the newest step waits until its a′ has been taken."""

        def swap(waiting: tf.Variable, steps: tf.Tensor) -> tf.Tensor:
            earlier = tf.concat([tf.where(anything_waits, waiting, steps[:1]), steps[:-1]], axis=0)
            waiting.assign(steps[-1:])
            return earlier

        # The very first rollout repeats its first step, as padding that counts for nothing.
        anything_waits = self.waiting.time[0, 0] >= 0
        earlier = tf.nest.map_structure(swap, self.waiting, batch)
        first = tf.where(anything_waits, earlier.time[:1], -1)
        return earlier._replace(time=tf.concat([first, earlier.time[1:]], axis=0))
