"""Losses, one number per transition."""

import tensorflow as tf


def huber(error: tf.Tensor) -> tf.Tensor:
    size = tf.abs(error)
    return tf.where(size < 1, 0.5 * tf.square(error), size - 0.5)


def quantile_huber(predicted: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """QR-DQN's loss between [batch, quantile] arrays, averaged over all pairs."""
    count = predicted.shape[-1]
    level = (tf.range(count, dtype=tf.float32)[:, None] + 0.5) / count
    error = target[:, None, :] - predicted[:, :, None]
    return tf.reduce_mean(tf.where(error < 0, 1 - level, level) * huber(error), axis=[1, 2])


def clipped_surrogate(ratio: tf.Tensor, advantage: tf.Tensor, clip: tf.Tensor) -> tf.Tensor:
    """PPO's objective, to be maximised. `ratio` is π_new / π_old."""
    return tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)


def adapt_kl_penalty(beta: tf.Tensor, kl: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """The PPO paper's rule, bounded so that a long spell on one side cannot overflow β."""
    factor = tf.where(kl > 1.5 * target, 2.0, tf.where(kl < target / 1.5, 0.5, 1.0))
    return tf.clip_by_value(beta * factor, 1e-4, 1e4)
