"""Running statistics, and the reward scaling built on them.

No constant here has units, so rescaling the data changes only its last bits. The exception is
`near_unit`, for data that is known or assumed to have a spread of about 1.
"""

import numpy as np
import tensorflow as tf

from rltrain.rl.rollout import Rollout
from rltrain.rl.state import Stateful, variable, zeros

LIMIT = 10.0
# Scaled returns lie within ± this, which leaves values some room below LIMIT.
_LARGEST_RETURN = 8.0
_PRIOR_COUNT, _PRIOR_FLOOR = 1e-4, 1e-8


class Moments(Stateful):
    """Mean and variance of everything seen so far."""

    def __init__(self, shape: tuple[int, ...] = (), near_unit: bool = False) -> None:
        self._near_unit = near_unit
        self.count = zeros((), tf.float64)
        self.mean = zeros(shape, tf.float64)
        self.variance = variable(np.full(shape, float(near_unit)))

    def observe(self, batch: tf.Tensor) -> None:
        batch = tf.cast(batch, tf.float64)
        # Measured from one of its own values, a constant has a variance of exactly 0.
        origin = np.float64(0) if self._near_unit else batch[0]
        mean, variance = tf.nn.moments(batch - origin, axes=[0])
        rows = tf.cast(tf.shape(batch)[0], tf.float64)
        share = rows / (self.count.assign_add(rows) + _PRIOR_COUNT * self._near_unit)
        shift = mean + origin - self.mean
        self.mean.assign_add(share * shift)
        self.variance.assign(
            (1 - share) * (self.variance + share * shift * shift) + share * variance
        )

    @property
    def std(self) -> tf.Tensor:
        if self._near_unit:
            return tf.sqrt(tf.cast(self.variance, tf.float32) + _PRIOR_FLOOR)
        return tf.cast(tf.sqrt(self.variance), tf.float32)

    def needs_float64(self) -> bool:
        """Whether float32 would round some value by more than a thousandth of its spread."""
        mean, spread = np.abs(self.mean.numpy()), np.sqrt(self.variance.numpy())
        return bool(np.any((mean * np.finfo(np.float32).eps > 1e-3 * spread) & (spread > 0)))

    def standardize(self, values: tf.Tensor) -> tf.Tensor:
        """As float32, which comes only after the mean has gone. What never varied reads 0."""
        centred = tf.cast(values - tf.cast(self.mean, values.dtype), tf.float32)
        return tf.clip_by_value(_in_units_of(self.std, centred), -LIMIT, LIMIT)


class RewardScale(Stateful):
    """Clips rewards, and divides them by the spread of the discounted return.

    A return that is rare, or that hardly varies, has little spread. Then the largest so far
    decides, so that no reward is cut and values keep their proportions.
    """

    def __init__(self, clip: float | None, normalize: bool, near_unit: bool = False) -> None:
        self._clip, self._near_unit = clip, near_unit
        self.returns = Moments((), near_unit) if normalize else None
        self.largest = zeros() if normalize and not near_unit else None

    def __call__(self, reward: tf.Tensor) -> tf.Tensor:
        reward = self.clipped(reward)
        if self.returns is None:
            return reward
        reward = _in_units_of(self._scale(), reward)
        return tf.clip_by_value(reward, -LIMIT, LIMIT) if self._near_unit else reward

    def unscale(self, value: tf.Tensor) -> tf.Tensor:
        return value if self.returns is None else value * self._scale()

    def observe(self, batch: Rollout, gamma: tf.Tensor, running_return: tf.Variable) -> None:
        assert self.returns is not None
        # Values look past a time limit, so the sum that measures them goes on there too.
        after_end = tf.concat([tf.zeros_like(batch.terminated[:1]), batch.terminated[:-1]], axis=0)
        # Not so for whole episodes; and without a discount, the sum would grow for ever.
        by_episode = self._near_unit or batch.padded or gamma >= 1
        restarts = tf.where(by_episode, batch.time <= 0, after_end)
        returns = tf.scan(
            lambda earlier, now: now[0] + now[1] * earlier,
            (self.clipped(batch.raw_reward), tf.where(restarts, 0.0, gamma)),
            running_return.value(),
        )
        self.returns.observe(batch.flat(returns))
        if self.largest is None:
            running_return.assign(returns[-1])
        else:
            running_return.assign(tf.where(batch.terminated[-1], 0.0, returns[-1]))
            self.leave_room_for(returns)

    def leave_room_for(self, returns: tf.Tensor) -> None:
        if self.largest is not None:
            self.largest.assign(tf.maximum(self.largest, tf.reduce_max(tf.abs(returns))))

    def _scale(self) -> tf.Tensor:
        assert self.returns is not None
        mean = tf.abs(tf.cast(self.returns.mean, tf.float32))
        size = mean if self.largest is None else self.largest
        return tf.maximum(self.returns.std, size / _LARGEST_RETURN)

    def clipped(self, reward: tf.Tensor) -> tf.Tensor:
        return reward if self._clip is None else tf.clip_by_value(reward, -self._clip, self._clip)


def _in_units_of(scale: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """0 while there is no scale."""
    return values / tf.where(scale > 0, scale, np.inf)
