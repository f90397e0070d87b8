"""Any toy-text task, played from its own transition table."""

import numpy as np
import tensorflow as tf

from rltrain.envs.model import TransitionModel
from rltrain.envs.twins.base import Noise, Outcome


class ToyText:
    blank_state = np.zeros((), np.int64)

    def __init__(self, model: TransitionModel, masked: bool) -> None:
        assert model.start is not None
        self._model = model
        self._mask = model.mask if masked else None
        self._starts = np.flatnonzero(model.start)
        self._thresholds = np.cumsum(model.probability, axis=-1)[..., :-1]
        # An outcome that cannot happen stays out of reach, whatever the rounding.
        remaining = np.cumsum(model.probability[..., ::-1], axis=-1)[..., ::-1]
        self._thresholds[remaining[..., 1:] == 0] = np.inf

    def reset(self, noise: Noise) -> tf.Tensor:
        # Every stock task starts uniformly among its starting states.
        index = tf.cast(noise.uniform() * len(self._starts), tf.int64)
        return tf.gather(self._starts, tf.minimum(index, len(self._starts) - 1))

    def step(self, state: tf.Tensor, action: tf.Tensor, noise: Noise) -> Outcome:
        model = self._model
        _, actions, outcomes = model.probability.shape
        index = state * actions + action
        if outcomes > 1:
            thresholds = tf.gather(self._thresholds.reshape(-1, outcomes - 1), index)
            passed = tf.cast(noise.uniform((1,)) > thresholds, tf.int64)
            index = index * outcomes + tf.reduce_sum(passed, axis=1)
        columns = (model.next_state, model.reward, model.terminated)
        return Outcome(*(tf.gather(column.ravel(), index) for column in columns))

    def observe(self, state: tf.Tensor) -> list[tf.Tensor]:
        return [state] if self._mask is None else [state, tf.gather(self._mask, state)]
