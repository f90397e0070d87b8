"""DQN (Mnih et al., 2015): Q-learning from a replay, against a slowly moving target network."""

import tensorflow as tf

from rltrain.algorithms.action_values import ActionValues
from rltrain.algorithms.experience import make_replay, times_due, update_from_replay, warming_up
from rltrain.networks.builder import Head
from rltrain.rl.actions import greedy_action
from rltrain.rl.distributions import take
from rltrain.rl.loops import Metrics, repeat
from rltrain.rl.losses import huber, quantile_huber
from rltrain.rl.optimizer import move_towards
from rltrain.rl.random import Random
from rltrain.rl.replay import PrioritizedReplay, Replay, Sample
from rltrain.rl.returns import td_target
from rltrain.rl.rollout import Observation, Rollout


class DQN(ActionValues):
    """Plain DQN is the case of one quantile, which then stands for the mean."""

    def build(self) -> None:
        quantiles = self.params.outputs_per_action()
        heads = {"q": Head(quantiles * self.spaces.actions.width)}
        if self.params.dueling:
            heads["value"] = Head(quantiles)
        self.network = self.make_network(heads, shared=True)

    def prepare(self) -> None:
        self.target = self.network.copy_of_weights()
        self.optimizer = self.make_optimizer(self.network.weights)
        self.replay = make_replay(self, PrioritizedReplay if self.params.prioritized else Replay)

    def quantiles(self, observation: Observation, weights: tf.Tensor | None = None) -> tf.Tensor:
        """[batch, quantile, action]."""
        outputs = self.network(observation, weights=weights)
        q = tf.reshape(
            outputs["q"], [-1, self.params.outputs_per_action(), self.spaces.actions.width]
        )
        if self.params.dueling:
            return outputs["value"][:, :, None] + q - tf.reduce_mean(q, axis=2, keepdims=True)
        return q

    def q_values(self, observation: Observation) -> tf.Tensor:
        return tf.reduce_mean(self.quantiles(observation), axis=1)

    def epsilon(self) -> tf.Tensor:
        return tf.where(warming_up(self), 1.0, self.params.epsilon)

    def store(self, batch: Rollout) -> None:
        self.replay.add(batch)

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        def sync(_: tf.Tensor) -> Metrics:
            move_towards(self.target, self.network.weights, self.params.tau)
            return {}

        repeat(times_due(self, batch, self.params.target_every), sync)
        metrics = update_from_replay(self, self.replay, batch, random, self.update)
        return metrics | {"policy/epsilon": self.params.epsilon}

    def targets(self, sample: Sample) -> tf.Tensor:
        """r + γ(1 − d) · Q_target(s′, a′), for each quantile."""
        after = sample.next_observation
        valued = self.quantiles(after, self.target)
        chooser = self.q_values(after) if self.params.double else tf.reduce_mean(valued, axis=1)
        next_value = take(valued, greedy_action(chooser, after)[:, None])
        return td_target(sample.reward[:, None], sample.discount[:, None], next_value)

    def update(self, sample: Sample, random: Random) -> Metrics:
        params, replay, target = self.params, self.replay, self.targets(sample)

        def loss() -> tuple[tf.Tensor, Metrics]:
            predicted = take(self.quantiles(sample.observation), sample.action[:, None])
            error = tf.reduce_mean(target - predicted, axis=1)
            if params.quantiles:
                losses = quantile_huber(predicted, target)
            else:
                losses = huber(error) if params.loss == "huber" else tf.square(error)
            if isinstance(replay, PrioritizedReplay):
                exponents = params.priority_alpha, params.priority_beta
                losses *= replay.reprioritize(sample.slot, tf.stop_gradient(error), *exponents)
            mean = tf.reduce_mean(losses)
            return mean, {"loss/q": mean, "value/mean_q": tf.reduce_mean(predicted)}

        return self.optimizer.minimize(loss)
