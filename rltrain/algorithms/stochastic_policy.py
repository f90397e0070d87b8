"""What the policy-gradient methods share: a network that outputs π, and advantages under it."""

from typing import Any, NamedTuple

import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.networks.builder import Head
from rltrain.rl import returns
from rltrain.rl.actions import distribution
from rltrain.rl.distributions import Distribution
from rltrain.rl.loops import Metrics
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, Rollout
from rltrain.rl.sequences import CARRIES, in_sequences

VALUE_HEAD = {"value": Head(1, critic=True)}


class Judged(NamedTuple):
    """One row per transition, with the critic's verdict on it."""

    observation: Observation
    action: tf.Tensor
    old_policy: Distribution
    advantage: tf.Tensor
    value_target: tf.Tensor


class StochasticPolicy(Agent):
    """By default one network has both the policy's heads and V."""

    network: Any

    @property
    def sequence_steps(self) -> int | None:
        """How many judged rows in a row belong together. None: all of them."""
        return self.setup.settings.sequence(self.num_envs) if self.memory_width else 1

    def build(self) -> None:
        self.network = self.make_network(self.policy_heads() | VALUE_HEAD)

    def prepare(self) -> None:
        self.optimizer = self.make_optimizer(self.network.weights)

    def policy_heads(self) -> dict[str, Head]:
        actions = self.spaces.actions
        # A small gain starts the policy close to uniform.
        heads = {"policy": Head(actions.width, gain=0.01)}
        if actions.has_amounts:
            log_std = float(tf.math.log(self.params.initial_std))
            heads["log_std"] = Head(len(actions.low), constant=log_std)
        return heads

    def recall(self, observation: Observation) -> tuple[Observation, list[tf.Tensor]]:
        return self.network.recall(observation) if self.memory_width else (observation, [])

    def predict(
        self, observation: Observation, weights: tf.Tensor | None = None
    ) -> tuple[Distribution, tf.Tensor]:
        """π, and V if the network has that head."""
        if CARRIES in observation:
            observation = self.network.unroll(observation, self.sequence_steps)
        outputs = self.network(observation, weights=weights)
        value = outputs["value"][:, 0] if "value" in outputs else None
        policy, log_std = outputs["policy"], outputs.get("log_std")
        return distribution(self.spaces.actions, policy, log_std, observation), value

    def policy(self, observation: Observation, weights: tf.Tensor | None = None) -> Distribution:
        return self.predict(observation, weights)[0]

    def act(self, observation: Observation, random: Random) -> tf.Tensor:
        return self.policy(observation).sample(random)

    def greedy(self, observation: Observation) -> tf.Tensor:
        return self.policy(observation).mode()

    def value(self, observation: Observation) -> tf.Tensor:
        return self.predict(observation)[1]

    def judge(self, batch: Rollout, horizon: int | None = None) -> tuple[Judged, Metrics]:
        """GAE(λ) advantages, and the critic's targets that go with them."""
        params = self.params
        observation, action = batch.flat((batch.observation, batch.action))
        policy, predicted = self.predict(observation)
        value = batch.grid(self.value(observation) if predicted is None else predicted)
        next_value = self.next_values(batch, value)
        td_error = returns.td_target(batch.reward, batch.discount(params.gamma), next_value) - value
        decay = params.gamma * params.gae_lambda * batch.continues
        advantage, value = batch.flat((returns.advantages(td_error, decay, horizon), value))
        target = advantage + value
        if params.normalize_advantage:
            advantage = returns.standardize(advantage)
        judged = Judged(observation, action, policy, advantage, target)
        if self.memory_width:
            judged = in_sequences(batch, judged)
        return judged, {"value/explained_variance": returns.explained_variance(value, target)}

    def next_values(self, batch: Rollout, value: tf.Tensor) -> tf.Tensor:
        """V(s′). Images are dear, and without a time limit s′ is the next row's s."""

        def afresh() -> tf.Tensor:
            return batch.each(self.value, batch.next_observation)

        def shifted() -> tf.Tensor:
            last = {name: leaf[-1] for name, leaf in batch.next_observation.items()}
            return returns.following(value, self.value(last)[None])

        if not self.spaces.has_images:
            return afresh()
        return tf.cond(tf.reduce_any(batch.truncated), afresh, shifted)

    def total_loss(
        self, objective: tf.Tensor, policy: Distribution, value_error: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, Metrics]:
        """Minus the mean objective and the entropy bonus, plus the critic's squared error."""
        policy_loss, entropy = -tf.reduce_mean(objective), tf.reduce_mean(policy.entropy())
        loss = policy_loss - self.params.entropy_coef * entropy
        metrics = {"loss/policy": policy_loss, "policy/entropy": entropy}
        if value_error is not None:
            metrics["loss/value"] = tf.reduce_mean(tf.square(value_error))
            loss += self.params.value_coef * metrics["loss/value"]
        return loss, metrics
