"""Returns and advantages, on arrays of [step, copy]."""

import tensorflow as tf


def accumulate_backwards(term: tf.Tensor, decay: tf.Tensor) -> tf.Tensor:
    """x_t = term_t + decay_t · x_{t+1}, with 0 after the last step."""
    if term.shape[0] == 1:
        return term
    return tf.scan(
        lambda later, now: now[0] + now[1] * later,
        (term, decay),
        tf.zeros_like(term[0]),
        reverse=True,
    )


def td_target(reward: tf.Tensor, discount: tf.Tensor, next_value: tf.Tensor) -> tf.Tensor:
    return reward + discount * tf.stop_gradient(next_value)


def advantages(td_error: tf.Tensor, decay: tf.Tensor, horizon: int | None = None) -> tf.Tensor:
    """GAE: TD errors summed with `decay` = γλ, which is 0 where an episode ends.

    With λ = 1, a `horizon` of n gives the n-step return minus V.
    """
    if horizon is None:
        return accumulate_backwards(td_error, decay)

    def lengthen(steps: tf.Tensor, estimate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return steps + 1, td_error + decay * following(estimate, tf.zeros_like(estimate))

    return tf.while_loop(lambda steps, _: steps < horizon, lengthen, (1, td_error))[1]


def lambda_returns(
    reward: tf.Tensor, discount: tf.Tensor, next_value: tf.Tensor, trace: tf.Tensor
) -> tf.Tensor:
    """G_t = r + discount · ((1 − trace) · next_value + trace · G_{t+1}).

    `trace` is λ, and 0 where an episode ends. The last step bootstraps fully.
    """
    trace = tf.concat([trace[:-1], tf.zeros_like(trace[:1])], axis=0)
    return accumulate_backwards(reward + discount * (1 - trace) * next_value, discount * trace)


def following(values: tf.Tensor, at_end: tf.Tensor) -> tf.Tensor:
    """Each step's successor in its column. The last step takes its own entry of `at_end`."""
    return tf.concat([values[1:], at_end[-1:]], axis=0)


def mean_of_others(values: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """For each column, the mean over the other columns that are present; 0 if there are none.

    Leaving an episode's own return out keeps the baseline from biasing the gradient.
    """
    weight = tf.cast(present, values.dtype)
    total = tf.reduce_sum(weight * values, axis=-1, keepdims=True) - weight * values
    return tf.math.divide_no_nan(total, tf.reduce_sum(weight, axis=-1, keepdims=True) - weight)


def standardize(values: tf.Tensor) -> tf.Tensor:
    return (values - tf.reduce_mean(values)) / (tf.math.reduce_std(values) + 1e-8)


def explained_variance(predicted: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """1 for a perfect fit, 0 for no better than a constant."""
    spread = tf.math.reduce_variance(target)
    return tf.where(spread > 1e-12, 1 - tf.math.reduce_variance(target - predicted) / spread, 0.0)
