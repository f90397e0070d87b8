"""The natural-gradient step of TRPO, on flat weight vectors."""

from collections.abc import Callable

import tensorflow as tf

Function = Callable[[tf.Tensor], tf.Tensor]


def gradient_of(function: Function, point: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(point)
        value = function(point)
    return tape.gradient(value, point)


def fisher_vector_product(kl: Function, weights: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    """F·v without F: the Fisher matrix is the Hessian of KL(old ‖ new) at new = old."""
    return gradient_of(lambda at: tf.reduce_sum(gradient_of(kl, at) * vector), weights)


def conjugate_gradient(product: Function, target: tf.Tensor, steps: int) -> tuple:
    """An approximate x with product(x) = target, and xᵀ·product(x)."""

    def improve(step: tf.Tensor, x: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor) -> tuple:
        turned = product(direction)
        length = tf.math.divide_no_nan(_dot(residual, residual), _dot(direction, turned))
        remainder = residual - length * turned
        carried = _dot(remainder, remainder) / _dot(residual, residual)
        return step + 1, x + length * direction, remainder, remainder + carried * direction

    def unfinished(step: tf.Tensor, _x: tf.Tensor, residual: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return (step < steps) & (_dot(residual, residual) > 1e-12 * _dot(target, target))

    start = (0, tf.zeros_like(target), target, target)
    _, x, residual, _ = tf.while_loop(unfinished, improve, start)
    return x, _dot(x, target - residual)


def line_search(acceptable: Function, shrink: float, attempts: int) -> tf.Tensor:
    """The largest of 1, shrink, shrink², ... that is acceptable, or 0."""

    def attempt(number: tf.Tensor, _: tf.Tensor) -> tuple:
        fraction = shrink ** tf.cast(number, tf.float32)
        return number + 1, tf.where(acceptable(fraction), fraction, 0.0)

    return tf.while_loop(lambda n, found: (n < attempts) & (found <= 0), attempt, (0, 0.0))[1]


def _dot(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(left * right)
