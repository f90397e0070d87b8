"""One-step actor-critic: ∇log π(a|s) weighted by the TD error of V, or by Q(s, a)."""

from typing import NamedTuple

import tensorflow as tf

from rltrain.algorithms.stochastic_policy import VALUE_HEAD, StochasticPolicy
from rltrain.networks.inputs import action_features
from rltrain.rl.loops import Metrics, train_epochs
from rltrain.rl.random import Random
from rltrain.rl.returns import following, td_target
from rltrain.rl.rollout import Observation, Rollout


class _Steps(NamedTuple):
    rows: Rollout
    next_action: tf.Tensor


class ActorCritic(StochasticPolicy):
    def build(self) -> None:
        self.network = self.make_network(self.policy_heads())
        self.critic = self.make_network(VALUE_HEAD, takes_action=self.params.critic == "q")

    def prepare(self) -> None:
        super().prepare()
        self.critic_optimizer = self.make_optimizer(self.critic.weights, "critic_learning_rate")

    def criticize(self, observation: Observation, action: tf.Tensor) -> tf.Tensor:
        """V(s), or Q(s, a)."""
        extra = [action_features(self.spaces.actions, action)] if self.params.critic == "q" else []
        return self.critic(observation, *extra)["value"][:, 0]

    def value(self, observation: Observation) -> tf.Tensor:
        return self.criticize(observation, self.greedy(observation))

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        steps = _Steps(batch.flat(batch), self.next_actions(batch, random))
        return train_epochs(steps, self.update, self.params.epochs, self.params.batch_size, random)

    def next_actions(self, batch: Rollout, random: Random) -> tf.Tensor:
        """a′ as it was taken, or a draw from π where the episode or the rollout ends first."""
        drawn = self.act(batch.flat(batch.next_observation), random.per_row(batch.size))
        drawn = tf.reshape(drawn, batch.action.shape)
        cut = batch.truncated[(..., *[None] * len(self.spaces.actions.agent_shape))]
        return batch.flat(tf.where(cut, drawn, following(batch.action, drawn)))

    def update(self, steps: _Steps) -> Metrics:
        params, rows = self.params, steps.rows
        next_estimate = self.criticize(rows.next_observation, steps.next_action)
        target = td_target(rows.reward, rows.discount(params.gamma), next_estimate)
        estimate = self.criticize(rows.observation, rows.action)
        weight = estimate if params.critic == "q" else target - estimate
        if params.weight_by_gamma:
            weight *= params.gamma ** tf.cast(rows.time, tf.float32)

        def critic_loss() -> tuple[tf.Tensor, Metrics]:
            loss = tf.reduce_mean(tf.square(self.criticize(rows.observation, rows.action) - target))
            return loss, {"loss/value": loss}

        def actor_loss() -> tuple[tf.Tensor, Metrics]:
            policy = self.policy(rows.observation)
            return self.total_loss(policy.log_prob(rows.action) * weight, policy)

        return self.critic_optimizer.minimize(critic_loss) | self.optimizer.minimize(actor_loss)
