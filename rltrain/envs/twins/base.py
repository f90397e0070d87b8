"""What a twin is: pure functions on a batch of states."""

from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf


class Noise(Protocol):
    def uniform(self, shape: tuple[int, ...] = ()) -> tf.Tensor:
        """Fresh numbers in (0, 1): `shape` of them for each copy."""


class Outcome(NamedTuple):
    state: tf.Tensor
    reward: tf.Tensor
    terminated: tf.Tensor


class Twin(Protocol):
    @property
    def blank_state(self) -> np.ndarray:
        """Zeros in the shape and dtype of one copy's state."""

    def reset(self, noise: Noise) -> tf.Tensor: ...

    def step(self, state: tf.Tensor, action: tf.Tensor, noise: Noise) -> Outcome: ...

    def observe(self, state: tf.Tensor) -> list[tf.Tensor]:
        """The observation's leaves."""
