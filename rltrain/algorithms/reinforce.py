"""REINFORCE (Williams, 1992): ascend the mean over N episodes of Σ ∇log π(a|s) · (G − b)."""

import tensorflow as tf

from rltrain.algorithms.stochastic_policy import VALUE_HEAD, StochasticPolicy
from rltrain.rl import returns
from rltrain.rl.loops import Metrics, repeat
from rltrain.rl.optimizer import Loss
from rltrain.rl.random import Random
from rltrain.rl.rollout import Rollout


class Reinforce(StochasticPolicy):
    def build(self) -> None:
        critic = VALUE_HEAD if self.params.baseline == "value" else {}
        self.network = self.make_network(self.policy_heads() | critic)

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        loss = self.loss_on(batch)
        return repeat(self.params.epochs, lambda _: self.optimizer.minimize(loss))

    def loss_on(self, batch: Rollout) -> Loss:
        """The loss under whatever the weights then are, for a batch drawn with today's."""
        reward_to_go = returns.accumulate_backwards(batch.reward, batch.discount(self.params.gamma))
        observation, action, weight, value_target = batch.flat(
            (batch.observation, batch.action, self.weigh(batch, reward_to_go), reward_to_go)
        )
        old_log_prob = self.policy(observation).log_prob(action)
        steps_per_episode = tf.cast(batch.size, tf.float32) / self.num_envs

        def loss() -> tuple[tf.Tensor, Metrics]:
            policy, value = self.predict(observation)
            log_prob = policy.log_prob(action)
            importance = self.importance(batch, tf.stop_gradient(log_prob) - old_log_prob)
            value_error = None if value is None else value - value_target
            per_step, metrics = self.total_loss(importance * log_prob * weight, policy, value_error)
            # Every term is summed over an episode, the entropy and the critic's error too.
            return steps_per_episode * per_step, metrics

        return loss

    def weigh(self, batch: Rollout, reward_to_go: tf.Tensor) -> tf.Tensor:
        """G − b for each step."""
        params = self.params
        if params.baseline == "value":
            weight = reward_to_go - batch.each(self.value, batch.observation)
        elif params.baseline == "mean":
            weight = reward_to_go - returns.mean_of_others(reward_to_go, batch.live)
        else:
            weight = reward_to_go
        if params.returns == "whole_episode":
            return tf.zeros_like(weight) + weight[0]
        if params.weight_by_gamma:
            return weight * params.gamma ** tf.cast(batch.time, tf.float32)
        return weight

    def importance(self, batch: Rollout, log_ratio: tf.Tensor) -> tf.Tensor:
        """π_new / π_old, which is 1 in the first epoch."""
        if self.params.importance == "per_episode":
            per_step = batch.grid(log_ratio)
            log_ratio = batch.flat(tf.zeros_like(per_step) + tf.reduce_sum(per_step, axis=0))
        return tf.exp(log_ratio)
