"""Raw observations and actions as the floats that a network reads."""

import math

import numpy as np
import tensorflow as tf

from rltrain.envs.spaces import MIN_IMAGE_SIDE, Actions, Leaf, Spaces
from rltrain.rl.normalization import Moments
from rltrain.rl.rollout import Observation
from rltrain.rl.state import Stateful


class Inputs(Stateful):
    """Categories become one-hot, images channels-last in [0, 1], and reals may be standardised."""

    def __init__(self, spaces: Spaces, normalize: bool) -> None:
        self._leaves = spaces.observed
        self.moments = {
            leaf.name: Moments(leaf.shape)
            for leaf in self._leaves
            if normalize and leaf.kind == "real"
        }

    def __call__(self, observation: Observation) -> list[tf.Tensor]:
        return [self._features(leaf, observation[leaf.name]) for leaf in self._leaves]

    def observe(self, observation: Observation) -> None:
        for name, moments in self.moments.items():
            moments.observe(observation[name])

    def _features(self, leaf: Leaf, values: tf.Tensor) -> tf.Tensor:
        if leaf.kind == "category":
            return _one_hot(values, leaf.sizes, leaf.starts)
        if leaf.kind == "image":
            values = tf.transpose(values, [0, *(axis + 1 for axis in _image_axes(leaf))])
            values = tf.cast(values, tf.float32) * (1 / 255 if leaf.dtype == "uint8" else 1.0)
        elif leaf.name in self.moments:
            values = self.moments[leaf.name].standardize(values)
        return tf.reshape(values, [-1, *feature_shape(leaf)])


def feature_shape(leaf: Leaf) -> tuple[int, ...]:
    if leaf.kind == "image":
        height, width, *channels = (leaf.shape[axis] for axis in _image_axes(leaf))
        return height, width, math.prod(channels)
    return leaf.shape if leaf.kind == "real" and leaf.shape else (leaf.features,)


def action_features(actions: Actions, action: tf.Tensor) -> tf.Tensor:
    if actions.continuous:
        return action
    return _one_hot(action, actions.sizes, (0,) * len(actions.sizes))


def _image_axes(leaf: Leaf) -> list[int]:
    """Height and width first. Colour and stacked frames, wherever they stand, are channels."""
    axes = range(len(leaf.shape))
    spatial = [axis for axis in axes if leaf.shape[axis] >= MIN_IMAGE_SIDE][-2:]
    return spatial + [axis for axis in axes if axis not in spatial]


def _one_hot(values: tf.Tensor, sizes: tuple[int, ...], starts: tuple[int, ...]) -> tf.Tensor:
    values = tf.reshape(values, [-1, len(sizes)])
    if len(sizes) > 1:
        values = tf.gather(values, np.repeat(np.arange(len(sizes)), sizes), axis=1)
    meanings = np.concatenate(
        [start + np.arange(n) for start, n in zip(starts, sizes, strict=True)]
    )
    return tf.cast(values == meanings, tf.float32)
