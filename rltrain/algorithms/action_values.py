"""What the value-based methods share: acting ε-greedily on Q."""

import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.rl.actions import draw, epsilon_greedy, greedy_action
from rltrain.rl.distributions import take
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation


class ActionValues(Agent):
    def q_values(self, observation: Observation) -> tf.Tensor:
        """[batch, action]."""
        raise NotImplementedError

    def epsilon(self) -> tf.Tensor:
        return self.params.epsilon

    def act(self, observation: Observation, random: Random) -> tf.Tensor:
        return draw(epsilon_greedy(self.q_values(observation), observation, self.epsilon()), random)

    def greedy(self, observation: Observation) -> tf.Tensor:
        return greedy_action(self.q_values(observation), observation)

    def value(self, observation: Observation) -> tf.Tensor:
        q_values = self.q_values(observation)
        return take(q_values, greedy_action(q_values, observation))
