"""Gradient descent on one flat vector of weights."""

from collections.abc import Callable

import keras
import tensorflow as tf

from rltrain.rl.loops import Metrics
from rltrain.rl.state import Stateful

Loss = Callable[[], tuple[tf.Tensor, Metrics]]

_KINDS = {
    "adam": lambda rate: keras.optimizers.Adam(rate),
    "rmsprop": lambda rate: keras.optimizers.RMSprop(rate, rho=0.99, epsilon=1e-10),
    "sgd": lambda rate: keras.optimizers.SGD(rate),
}


def differentiate(loss: Loss, weights: tf.Variable) -> tuple[tf.Tensor, Metrics]:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(weights)
        value, metrics = loss()
    return tape.gradient(value, weights), metrics


class Optimizer(Stateful):
    """The rate and the clipping norm are functions, since both are read at run time."""

    def __init__(
        self,
        weights: tf.Variable,
        kind: str,
        learning_rate: Callable[[], tf.Tensor],
        max_norm: Callable[[], tf.Tensor | None],
    ) -> None:
        self._weights = weights
        self._max_norm = max_norm
        self._keras = _KINDS[kind](learning_rate)
        self._keras.build([weights])
        self.slots = [slot.value for slot in self._keras.variables]

    @property
    def steps(self) -> tf.Tensor:
        """How many it has taken."""
        return self._keras.iterations.value

    def minimize(self, loss: Loss) -> Metrics:
        """One step. `loss` returns its value and the metrics to pass on."""
        gradient, metrics = differentiate(loss, self._weights)
        return {**metrics, **self.apply(gradient)}

    def apply(self, gradient: tf.Tensor) -> Metrics:
        metrics = {}
        if (limit := self._max_norm()) is not None:
            norm = metrics["loss/gradient_norm"] = tf.sqrt(tf.reduce_sum(tf.square(gradient)))
            gradient *= limit / tf.maximum(norm, limit)
        self._keras.apply([gradient], [self._weights])
        return metrics


def move_towards(target: tf.Variable, source: tf.Variable, share: tf.Tensor) -> None:
    """Polyak averaging. A share of 1 copies exactly."""
    target.assign((1 - share) * target + share * source)
