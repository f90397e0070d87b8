"""Advantage actor-critic (Mnih et al., 2016): one gradient step on each rollout."""

import tensorflow as tf

from rltrain.algorithms.stochastic_policy import StochasticPolicy
from rltrain.rl.loops import Metrics
from rltrain.rl.optimizer import differentiate
from rltrain.rl.random import Random
from rltrain.rl.rollout import Rollout


class A2C(StochasticPolicy):
    def learn(self, batch: Rollout, random: Random) -> Metrics:
        gradient, metrics = self.gradient_on(batch)
        return metrics | self.optimizer.apply(gradient)

    def gradient_on(self, batch: Rollout) -> tuple[tf.Tensor, Metrics]:
        steps, critic_metrics = self.judge(batch, self.params.n_step)

        def loss() -> tuple[tf.Tensor, Metrics]:
            policy, value = self.predict(steps.observation)
            objective = policy.log_prob(steps.action) * steps.advantage
            return self.total_loss(objective, policy, value - steps.value_target)

        gradient, metrics = differentiate(loss, self.network.weights)
        return gradient, metrics | critic_metrics
