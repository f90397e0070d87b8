"""Experience replay that stores each observation, and each frame of a stack, once.

Every copy of the environment has a ring of slots, its lane. A transition's next observation is in
the next slot. Where that slot starts no transition (it holds an episode's last observation, or it
is the write head) it is marked unusable: it is never sampled, and n-step windows stop at it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from rltrain.envs.spaces import MASK, Spaces
from rltrain.rl.priorities import SumTree
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, Rollout
from rltrain.rl.state import Stateful, variable, zeros


class Sample(NamedTuple):
    """`reward` sums the k ≤ n steps taken, and `discount` is γ^k, or 0 after termination."""

    observation: Observation
    action: tf.Tensor
    reward: tf.Tensor
    discount: tf.Tensor
    next_observation: Observation
    slot: tf.Tensor


class Window(NamedTuple):
    """Up to n steps from a slot on."""

    rewards: tf.Tensor  # [batch, n], raw
    steps: tf.Tensor  # how many of them count, as a float
    terminated: tf.Tensor


class Replay(Stateful):
    def __init__(self, spaces: Spaces, lanes: int, lane_length: int, frame_stack: int) -> None:
        self._lanes, self._length, self._stack = lanes, lane_length, frame_stack
        slots = lanes * lane_length
        self.frames = {
            leaf.name: _store((slots, *leaf.shape[int(self._stacked(leaf.name)) :]), leaf.dtype)
            for leaf in spaces.leaves
        }
        self.action = zeros((slots, *spaces.actions.agent_shape), spaces.actions.agent_dtype)
        self.reward = zeros(slots)
        self.terminated = _store((slots,), "bool")
        self.usable = _store((slots,), "bool")
        self.time = zeros(slots, tf.int64) if frame_stack > 1 else None
        self.heads = zeros(lanes, tf.int64)

    def add(self, batch: Rollout) -> tf.Tensor:
        """Store a rollout, and return every slot that changed."""
        lane = np.arange(self._lanes)
        # A new episode leaves the previous one's last observation in place.
        advance = 1 + tf.cast(batch.time == 0, tf.int64)
        reached = self.heads + (advance if advance.shape[0] == 1 else tf.cumsum(advance))
        self.heads.assign(reached[-1])
        here, after = batch.flat((self._slot(lane, reached - 1), self._slot(lane, reached)))
        # The oldest stacks have lost their earlier frames to the head.
        broken = tf.reshape(
            self._slot(lane, reached[-1] + np.arange(1, self._stack)[:, None]), [-1]
        )

        rows = batch.flat(batch)
        slots = tf.concat([after, here], axis=0)
        for name, store in self.frames.items():
            for where, frame in (
                (after, rows.next_observation[name]),
                (here, rows.observation[name]),
            ):
                _write(store, where, frame[:, -1] if self._stacked(name) else frame)
        if self.time is not None:
            _write(self.time, slots, tf.concat([rows.time + 1, rows.time], axis=0))
        _write(self.action, here, rows.action)
        _write(self.reward, here, rows.raw_reward)
        _write(self.terminated, here, rows.terminated)
        closed = tf.concat([after, broken], axis=0)
        _write(self.usable, closed, tf.zeros_like(closed, tf.bool))
        _write(self.usable, here, tf.ones_like(here, tf.bool))
        return tf.concat([closed, here], axis=0)

    def choose(self, count: int, random: Random) -> tf.Tensor:
        """Usable slots, uniformly. About half of them at least are usable, so few draws repeat."""
        written = tf.minimum(tf.reduce_max(self.heads), self._length)

        def redraw(attempt: tf.Tensor, slot: tf.Tensor, missing: tf.Tensor) -> tuple:
            drawn = random.fork(attempt).integers(written * self._lanes, (count,))
            slot = tf.where(missing, self._slot(drawn % self._lanes, drawn // self._lanes), slot)
            return attempt + 1, slot, ~_flags(self.usable, slot)

        start = (0, tf.zeros(count, tf.int64), tf.ones(count, tf.bool))
        return tf.while_loop(lambda _, __, missing: tf.reduce_any(missing), redraw, start)[1]

    def read(
        self,
        slot: tf.Tensor,
        n_step: int,
        gamma: tf.Tensor,
        scale_reward: Callable[[tf.Tensor], tf.Tensor],
    ) -> Sample:
        return self._sample(slot, self._window(slot, n_step), gamma, scale_reward)

    @property
    def _entries(self) -> int:
        """How many different things `choose` may return."""
        return self._lanes * self._length

    def _can_sample(self, slot: tf.Tensor) -> tf.Tensor:
        return _flags(self.usable, slot)

    def _window(self, slot: tf.Tensor, n_step: int) -> Window:
        slots = self._shift(slot[:, None], np.arange(n_step))
        taken = tf.math.cumprod(tf.cast(tf.gather(self.usable, slots), tf.float32), axis=1)
        steps = tf.reduce_sum(taken, axis=1)
        last = self._shift(slot, tf.cast(steps, tf.int64) - 1)
        return Window(tf.gather(self.reward, slots), steps, _flags(self.terminated, last))

    def _sample(
        self,
        slot: tf.Tensor,
        window: Window,
        gamma: tf.Tensor,
        scale_reward: Callable[[tf.Tensor], tf.Tensor],
    ) -> Sample:
        offsets, steps = np.arange(window.rewards.shape[1], dtype=np.float32), window.steps
        rewards = tf.cast(steps[:, None] > offsets, tf.float32) * scale_reward(window.rewards)
        return Sample(
            observation=self._observation(slot),
            action=tf.gather(self.action, slot),
            reward=tf.reduce_sum(rewards * gamma**offsets, axis=1),
            discount=tf.where(window.terminated, 0.0, gamma**steps),
            next_observation=self._observation(self._shift(slot, tf.cast(steps, tf.int64))),
            slot=slot,
        )

    def _observation(self, slot: tf.Tensor) -> Observation:
        stack = slot
        if self.time is not None:
            # Before an episode's start, its first frame repeats.
            age = tf.minimum(tf.gather(self.time, slot)[:, None], np.arange(self._stack)[::-1])
            stack = self._shift(slot[:, None], -age)
        return {
            name: _flags(store, slot) if name == MASK else tf.gather(store, stack)
            for name, store in self.frames.items()
        }

    def _stacked(self, name: str) -> bool:
        return self._stack > 1 and name != MASK

    def _slot(self, lane: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        return position % self._length + lane * self._length

    def _shift(self, slot: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
        return self._slot(slot // self._length, slot + offset)


class PrioritizedReplay(Replay):
    """Samples in proportion to priority. New transitions get the highest one so far."""

    def __init__(self, *layout: Any) -> None:
        super().__init__(*layout)
        self.priorities = SumTree(self._entries)
        self.highest = variable(1.0)

    def add(self, batch: Rollout) -> tf.Tensor:
        return self._admit(super().add(batch))

    def choose(self, count: int, random: Random) -> tf.Tensor:
        return self.priorities.sample(count, random)

    def reprioritize(
        self, slot: tf.Tensor, error: tf.Tensor, alpha: tf.Tensor, beta: tf.Tensor
    ) -> tf.Tensor:
        """Set new priorities. Returns the weights that undo the old ones' skew, at most 1."""
        old = self.priorities.get(slot)
        # Unless the write depends on that read, XLA copies the whole tree to keep them apart.
        new = (tf.abs(error) + 1e-6) ** alpha + 0 * old
        self.priorities.set(slot, new)
        self.highest.assign(tf.maximum(self.highest, tf.reduce_max(new)))
        return (tf.reduce_min(old) / old) ** beta

    def _admit(self, changed: tf.Tensor) -> tf.Tensor:
        self.priorities.set(changed, tf.where(self._can_sample(changed), self.highest, 0.0))
        return changed


def _store(shape: tuple[int, ...], dtype: str) -> tf.Variable:
    """Flags are kept as bytes, since a GPU cannot scatter into a variable of bools."""
    return zeros(shape, "uint8" if dtype == "bool" else dtype)


def _write(store: tf.Variable, slots: tf.Tensor, values: tf.Tensor) -> None:
    store.scatter_nd_update(slots[:, None], tf.cast(values, store.dtype))


def _flags(store: tf.Variable, slots: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.gather(store, slots), tf.bool)
