"""Q-learning (Watkins, 1989): move Q(s, a) towards r + γ(1 − d) · max Q(s′, ·).

With layer norm, many copies and λ-returns, the network form is PQN (Gallici et al., 2024).
"""

import tensorflow as tf

from rltrain.algorithms.action_values import ActionValues
from rltrain.networks.builder import Head
from rltrain.networks.table import QTable
from rltrain.rl.distributions import take
from rltrain.rl.loops import Metrics, train_epochs
from rltrain.rl.random import Random
from rltrain.rl.returns import lambda_returns
from rltrain.rl.rollout import Observation, Rollout


class QLearning(ActionValues):
    def build(self) -> None:
        if self.params.table:
            self.table = QTable(self.spaces)
        else:
            self.network = self.make_network({"q": Head(self.spaces.actions.width)})

    def prepare(self) -> None:
        if not self.params.table:
            self.optimizer = self.make_optimizer(self.network.weights)

    def q_values(self, observation: Observation) -> tf.Tensor:
        return self.table(observation) if self.params.table else self.network(observation)["q"]

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        return self.fit_targets(batch, batch.each(self.value, batch.next_observation), random)

    def fit_targets(self, batch: Rollout, next_value: tf.Tensor, random: Random) -> Metrics:
        params = self.params
        trace = params.trace_lambda * batch.continues
        target = lambda_returns(batch.reward, batch.discount(params.gamma), next_value, trace)
        rows = batch.flat(
            (batch.observation, batch.action, target, tf.cast(batch.live, tf.float32))
        )
        metrics = train_epochs(
            rows,
            lambda minibatch: self.update(*minibatch),
            params.epochs,
            params.batch_size,
            random,
        )
        return metrics | {"policy/epsilon": params.epsilon}

    def update(
        self, observation: Observation, action: tf.Tensor, target: tf.Tensor, counts: tf.Tensor
    ) -> Metrics:
        def td_error() -> tf.Tensor:
            return counts * (target - take(self.q_values(observation), action))

        def loss() -> tuple[tf.Tensor, Metrics]:
            squared = tf.reduce_mean(tf.square(td_error()))
            return squared, {"loss/q": squared}

        if not self.params.table:
            return self.optimizer.minimize(loss)
        _, metrics = loss()
        change = self.params.learning_rate * td_error()
        self.table.nudge(self.table.cell(observation, action), change, counts)
        return metrics
