"""What SAC and TD3 share: two Q networks whose lower estimate is trusted, and a replay."""

from collections.abc import Callable

import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.algorithms.experience import make_replay, update_from_replay, warming_up
from rltrain.networks.builder import Head
from rltrain.networks.network import Network
from rltrain.rl.actions import uniform_action
from rltrain.rl.loops import Metrics, repeat
from rltrain.rl.random import Random
from rltrain.rl.replay import Sample
from rltrain.rl.returns import td_target
from rltrain.rl.rollout import Observation, Rollout


class TwinCritics(Agent):
    actor: Network

    def build(self) -> None:
        head = Head(1, critic=True)
        self.critics = self.make_network({"first": head, "second": head}, takes_action=True)

    def prepare(self) -> None:
        self.critic_target = self.critics.copy_of_weights()
        self.critic_optimizer = self.make_optimizer(self.critics.weights)
        self.actor_optimizer = self.make_optimizer(self.actor.weights)
        self.replay = make_replay(self)

    def explore(self, observation: Observation, random: Random) -> tf.Tensor:
        raise NotImplementedError

    def update(self, sample: Sample, random: Random) -> Metrics:
        raise NotImplementedError

    def q(
        self, observation: Observation, action: tf.Tensor, weights: tf.Tensor | None = None
    ) -> tf.Tensor:
        both = self.critics(observation, action, weights=weights)
        return tf.minimum(both["first"], both["second"])[:, 0]

    def act(self, observation: Observation, random: Random) -> tf.Tensor:
        uniform = uniform_action(self.spaces.actions, observation, random)
        return tf.where(warming_up(self), uniform, self.explore(observation, random))

    def value(self, observation: Observation) -> tf.Tensor:
        return self.q(observation, self.greedy(observation))

    def store(self, batch: Rollout) -> None:
        self.replay.add(batch)

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        return update_from_replay(self, self.replay, batch, random, self.update)

    def fit_critics(self, sample: Sample, next_value: tf.Tensor) -> Metrics:
        target = td_target(sample.reward, sample.discount, next_value)

        def loss() -> tuple[tf.Tensor, Metrics]:
            both = tf.concat(list(self.critics(sample.observation, sample.action).values()), axis=1)
            squared = tf.reduce_mean(tf.square(both - target[:, None]))
            return squared, {"loss/q": squared, "value/mean_q": tf.reduce_mean(both)}

        return self.critic_optimizer.minimize(loss)

    def when_actor_is_due(self, improve: Callable[[], Metrics]) -> None:
        """After every `policy_delay`-th update of the critics."""
        delay = self.params.policy_delay
        repeat(1 if delay == 1 else self.critic_optimizer.steps % delay == 0, lambda _: improve())
