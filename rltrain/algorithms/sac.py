"""Soft actor-critic (Haarnoja et al., 2018): maximise return plus α times the entropy."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from rltrain.algorithms.twin_critics import TwinCritics
from rltrain.networks.builder import Head
from rltrain.rl.distributions import Gaussian
from rltrain.rl.loops import Metrics
from rltrain.rl.optimizer import move_towards
from rltrain.rl.random import Random
from rltrain.rl.replay import Sample
from rltrain.rl.rollout import Observation, rows_of


class SAC(TwinCritics):
    added_later = ("log_temperature",)

    def build(self) -> None:
        super().build()
        head = Head(self.spaces.actions.width, gain=0.01)
        self.actor = self.make_network({"mean": head, "log_std": head}, shared=True)
        # The critics' values include α, so it belongs with them in a policy checkpoint.
        self.log_temperature = tf.Variable(tf.math.log(self.params.temperature))

    def started_from(self, params: Mapping[str, Any]) -> None:
        """The learned α carries over, unless this run fixes α or asks for another."""
        asked = dict(self.setup.settings)["temperature"]
        if asked != params.get("temperature") or not self.params.learn_temperature:
            self.log_temperature.assign(tf.math.log(asked))

    def prepare(self) -> None:
        super().prepare()
        self.temperature_optimizer = self.make_optimizer(self.log_temperature)

    def policy(self, observation: Observation) -> Gaussian:
        """Before tanh squashes it into [-1, 1]."""
        outputs = self.actor(observation)
        return Gaussian(outputs["mean"], tf.clip_by_value(outputs["log_std"], -20.0, 2.0))

    def explore(self, observation: Observation, random: Random) -> tf.Tensor:
        return tf.tanh(self.policy(observation).sample(random))

    def greedy(self, observation: Observation) -> tf.Tensor:
        return tf.tanh(self.policy(observation).mode())

    def update(self, sample: Sample, random: Random) -> Metrics:
        random = random.per_row(rows_of(sample.observation))
        temperature = tf.exp(self.log_temperature)

        def soft_value(observation: Observation, critics: tf.Variable) -> tuple:
            action, log_prob = self.policy(observation).sample_squashed(random)
            return self.q(observation, action, critics) - temperature * log_prob, log_prob

        def actor_loss() -> tuple[tf.Tensor, Metrics]:
            value, log_prob = soft_value(sample.observation, self.critics.weights)
            return -tf.reduce_mean(value), {"entropy": -tf.reduce_mean(log_prob)}

        def improve_actor() -> Metrics:
            entropy = self.actor_optimizer.minimize(actor_loss)["entropy"]
            if self.params.learn_temperature:
                target = self.params.target_entropy
                target = -self.spaces.actions.width if target is None else target
                self.temperature_optimizer.apply(entropy - target)
            return {}

        next_value, log_prob = soft_value(sample.next_observation, self.critic_target)
        metrics = self.fit_critics(sample, next_value)
        self.when_actor_is_due(improve_actor)
        move_towards(self.critic_target, self.critics.weights, self.params.tau)
        return metrics | {
            "loss/policy": -tf.reduce_mean(next_value),
            "policy/entropy": -tf.reduce_mean(log_prob),
            "policy/temperature": temperature,
        }
