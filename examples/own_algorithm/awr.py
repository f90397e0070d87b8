"""Advantage-weighted regression, on-policy: imitate your own actions, the better ones more."""

import tensorflow as tf

import rltrain
from rltrain.algorithms.settings.policy_gradient import AdvantageSettings
from rltrain.algorithms.stochastic_policy import Judged, StochasticPolicy
from rltrain.config.fields import NonNegative, Positive, Size, option
from rltrain.rl.loops import Metrics, train_epochs
from rltrain.rl.random import Random
from rltrain.rl.rollout import Rollout


class AWRSettings(AdvantageSettings):
    temperature: Positive = option(1.0, "Lower favours the best actions more.")
    value_coef: NonNegative = option(0.5, "Weight of the critic's loss.")
    rollout_steps: Size = option(128, "Steps that each copy takes between rounds of learning.")


class AWR(StochasticPolicy):
    def learn(self, batch: Rollout, random: Random) -> Metrics:
        steps, metrics = self.judge(batch)
        return metrics | train_epochs(steps, self.update, epochs=4, batch_size=128, random=random)

    def update(self, steps: Judged) -> Metrics:
        weight = tf.minimum(tf.exp(steps.advantage / self.params.temperature), 20.0)

        def loss() -> tuple[tf.Tensor, Metrics]:
            policy, value = self.predict(steps.observation)
            objective = weight * policy.log_prob(steps.action)
            return self.total_loss(objective, policy, value - steps.value_target)

        return self.optimizer.minimize(loss)


rltrain.register("awr", AWR, AWRSettings, "Advantage-weighted regression")
