"""Running statistics, and the reward scaling built on them."""

import tensorflow as tf

from rltrain.rl.rollout import Rollout
from rltrain.rl.state import Stateful, variable, zeros

LIMIT = 10.0


class Moments(Stateful):
    """Mean and variance of everything seen so far."""

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.count = zeros((), tf.float64)
        self.mean = zeros(shape, tf.float64)
        self.variance = variable(tf.ones(shape, tf.float64))

    def observe(self, batch: tf.Tensor) -> None:
        mean, variance = tf.nn.moments(tf.cast(batch, tf.float64), axes=[0])
        rows = tf.cast(tf.shape(batch)[0], tf.float64)
        # A trace of the unit prior stays, so that a lone first sample has a spread.
        share = rows / (self.count.assign_add(rows) + 1e-4)
        shift = mean - self.mean
        self.mean.assign_add(share * shift)
        self.variance.assign(
            (1 - share) * (self.variance + share * shift * shift) + share * variance
        )

    @property
    def std(self) -> tf.Tensor:
        return tf.sqrt(tf.cast(self.variance, tf.float32) + 1e-8)

    def standardize(self, values: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((values - tf.cast(self.mean, tf.float32)) / self.std, -LIMIT, LIMIT)


class RewardScale(Stateful):
    """Clips rewards, and divides them by the spread of the discounted return."""

    def __init__(self, clip: float | None, normalize: bool) -> None:
        self._clip = clip
        self.returns = Moments() if normalize else None

    def __call__(self, reward: tf.Tensor) -> tf.Tensor:
        reward = self._clipped(reward)
        if self.returns is None:
            return reward
        return tf.clip_by_value(reward / self._scale(), -LIMIT, LIMIT)

    def unscale(self, value: tf.Tensor) -> tf.Tensor:
        return value if self.returns is None else value * self._scale()

    def observe(self, batch: Rollout, gamma: tf.Tensor, running_return: tf.Variable) -> None:
        assert self.returns is not None
        returns = tf.scan(
            lambda earlier, now: now[0] + now[1] * earlier,
            (self._clipped(batch.raw_reward), tf.where(batch.time > 0, gamma, 0.0)),
            running_return.value(),
        )
        running_return.assign(returns[-1])
        self.returns.observe(batch.flat(returns))

    def _scale(self) -> tf.Tensor:
        """Returns that never vary have no spread, and every reward would be cut at the limit."""
        assert self.returns is not None
        return tf.maximum(self.returns.std, tf.abs(tf.cast(self.returns.mean, tf.float32)) / 8)

    def _clipped(self, reward: tf.Tensor) -> tf.Tensor:
        return reward if self._clip is None else tf.clip_by_value(reward, -self._clip, self._clip)
