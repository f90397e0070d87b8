"""PPO (Schulman et al., 2017): several epochs on the surrogate, held near the old policy."""

import tensorflow as tf

from rltrain.algorithms.stochastic_policy import Judged, StochasticPolicy
from rltrain.rl.loops import Metrics, train_epochs
from rltrain.rl.losses import adapt_kl_penalty, clipped_surrogate
from rltrain.rl.random import Random
from rltrain.rl.rollout import Rollout
from rltrain.rl.state import variable


class PPO(StochasticPolicy):
    def prepare(self) -> None:
        super().prepare()
        if self.params.objective == "kl_penalty":
            self.beta = variable(self.params.kl_coef)

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        params = self.params
        steps, metrics = self.judge(batch)

        def moved_too_far(epoch: Metrics) -> tf.Tensor:
            return epoch["policy/kl"] > params.stop_kl

        metrics |= train_epochs(
            steps,
            lambda minibatch: self.optimizer.minimize(lambda: self.loss(minibatch)),
            params.epochs,
            params.batch_size,
            random,
            until=None if params.stop_kl is None else moved_too_far,
            together=self.sequence_steps or 1,
        )
        if params.objective == "kl_penalty" and params.target_kl is not None:
            kl = tf.reduce_mean(steps.old_policy.kl(self.policy(steps.observation)))
            metrics["policy/beta"] = self.beta.assign(
                adapt_kl_penalty(self.beta, kl, params.target_kl)
            )
        return metrics

    def loss(self, steps: Judged) -> tuple[tf.Tensor, Metrics]:
        policy, value = self.predict(steps.observation)
        ratio = tf.exp(policy.log_prob(steps.action) - steps.old_policy.log_prob(steps.action))
        kl = steps.old_policy.kl(policy)
        if self.params.objective == "clip":
            objective = clipped_surrogate(ratio, steps.advantage, self.params.clip_range)
        else:
            objective = ratio * steps.advantage - self.beta * kl
        loss, metrics = self.total_loss(objective, policy, value - steps.value_target)
        return loss, metrics | {"policy/kl": tf.reduce_mean(kl)}
