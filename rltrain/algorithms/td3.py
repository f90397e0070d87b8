"""TD3 (Fujimoto et al., 2018): a deterministic actor, with delayed and smoothed targets."""

import tensorflow as tf

from rltrain.algorithms.twin_critics import TwinCritics
from rltrain.networks.builder import Head
from rltrain.rl.loops import Metrics
from rltrain.rl.optimizer import move_towards
from rltrain.rl.random import Random
from rltrain.rl.replay import Sample
from rltrain.rl.rollout import Observation


class TD3(TwinCritics):
    def build(self) -> None:
        super().build()
        self.actor = self.make_network({"action": Head(self.spaces.actions.width, gain=0.01)})

    def prepare(self) -> None:
        super().prepare()
        self.actor_target = self.actor.copy_of_weights()

    def greedy(self, observation: Observation, weights: tf.Tensor | None = None) -> tf.Tensor:
        return tf.tanh(self.actor(observation, weights=weights)["action"])

    def explore(self, observation: Observation, random: Random) -> tf.Tensor:
        noise = self.params.action_noise * random.normal((self.spaces.actions.width,))
        return tf.clip_by_value(self.greedy(observation) + noise, -1.0, 1.0)

    def update(self, sample: Sample, random: Random) -> Metrics:
        params, after = self.params, sample.next_observation
        noise = params.target_noise * random.normal(tuple(sample.action.shape))
        noise = tf.clip_by_value(noise, -params.target_noise_clip, params.target_noise_clip)
        next_action = tf.clip_by_value(self.greedy(after, self.actor_target) + noise, -1.0, 1.0)
        metrics = self.fit_critics(sample, self.q(after, next_action, self.critic_target))
        self.when_actor_is_due(lambda: self.improve_actor(sample.observation))
        return metrics

    def improve_actor(self, observation: Observation) -> Metrics:
        def loss() -> tuple[tf.Tensor, Metrics]:
            return -tf.reduce_mean(self.critics(observation, self.greedy(observation))["first"]), {}

        metrics = self.actor_optimizer.minimize(loss)
        move_towards(self.actor_target, self.actor.weights, self.params.tau)
        move_towards(self.critic_target, self.critics.weights, self.params.tau)
        return metrics
