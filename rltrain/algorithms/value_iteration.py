"""Value iteration: Q(s, a) ← Σ P(s′|s, a) · (r + γ(1 − d) · max Q(s′, ·)), over the whole table."""

import tensorflow as tf

from rltrain.algorithms.action_values import ActionValues
from rltrain.networks.table import QTable
from rltrain.rl.distributions import only_allowed
from rltrain.rl.loops import Metrics
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, Rollout


class ValueIteration(ActionValues):
    def build(self) -> None:
        self.table = QTable(self.spaces)

    def prepare(self) -> None:
        assert self.setup.task.model is not None
        model = self.setup.task.model()
        # Unsaved, so that a resumed run plans for the environment as it is now.
        self._probability = self.make_unsaved("probability", model.probability)
        self._next_state = self.make_unsaved("next_state", model.next_state)
        self._reward = self.make_unsaved("reward", model.reward)
        self._terminated = self.make_unsaved("terminated", model.terminated)
        self._mask = self.make_unsaved("mask", model.mask) if self.spaces.masked else None

    def q_values(self, observation: Observation) -> tf.Tensor:
        return self.table(observation)

    def epsilon(self) -> tf.Tensor:
        return tf.constant(0.0)

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        """One sweep. The model is all it needs, so the rollout goes unused."""
        old = self.table.values.value()
        state_value = tf.reduce_max(only_allowed(old, self._mask), axis=1)
        later = tf.where(self._terminated, 0.0, tf.gather(state_value, self._next_state))
        outcome = self.reward_scale(self._reward.value()) + self.params.gamma * later
        new = tf.reduce_sum(self._probability * outcome, axis=2)
        self.table.values.assign(new)
        return {"loss/bellman_residual": tf.reduce_max(tf.abs(new - old))}
