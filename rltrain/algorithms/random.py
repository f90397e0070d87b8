"""Uniform actions: the floor for any comparison."""

import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.rl.actions import uniform_action
from rltrain.rl.loops import UPDATES, Metrics
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, Rollout


class UniformRandom(Agent):
    def act(self, observation: Observation, random: Random) -> tf.Tensor:
        return uniform_action(self.spaces.actions, observation, random)

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        return {UPDATES: 0}
