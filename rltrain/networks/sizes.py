"""The shape of a network, worked out without TensorFlow: for building it, and for its size."""

import math
from itertools import pairwise
from typing import NamedTuple

from rltrain.config.schema import NetworkConfig
from rltrain.envs.observations import MIN_IMAGE_SIDE, Leaf
from rltrain.envs.spaces import Spaces


class Convolution(NamedTuple):
    filters: int
    kernel: int
    stride: int


CNNS = {
    "nature": (Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)),
    "small": (Convolution(16, 8, 4), Convolution(32, 4, 2)),
}
# How many vectors of `network.memory_size` a cell works out at each step, and how many it keeps.
GATES = {"gru": 3, "lstm": 4}
_STATES = {None: 0, "gru": 1, "lstm": 2}


def memory_width(config: NetworkConfig) -> int:
    return _STATES[config.memory] * config.memory_size


def encoded_width(config: NetworkConfig, spaces: Spaces) -> int:
    return sum(_encoded_width(leaf, config.cnn) for leaf in spaces.observed)


def image_axes(leaf: Leaf) -> list[int]:
    """Height and width first. Colour and stacked frames, wherever they stand, are channels."""
    axes = range(len(leaf.shape))
    spatial = [axis for axis in axes if leaf.shape[axis] >= MIN_IMAGE_SIDE][-2:]
    return spatial + [axis for axis in axes if axis not in spatial]


def feature_shape(leaf: Leaf) -> tuple[int, ...]:
    """A leaf as a network receives it."""
    if leaf.kind == "image":
        height, width, *channels = (leaf.shape[axis] for axis in image_axes(leaf))
        return height, width, math.prod(channels)
    return leaf.shape if leaf.kind == "real" and leaf.shape else (leaf.features,)


def padding(leaf: Leaf, cnn: str) -> list[int]:
    """Blank rows and columns after an image, so that the last window ends on its edge."""
    window, stride = _field_of_view(cnn)
    return [(window - side) % stride if leaf.padded else 0 for side in feature_shape(leaf)[:2]]


def layer_widths(config: NetworkConfig, spaces: Spaces, outputs: int) -> list[int]:
    """From the output of the built-in encoder to the head, of the actor or the larger critic."""
    front, size = [encoded_width(config, spaces)], config.memory_size
    if config.memory:
        front = [front[0] + size, GATES[config.memory] * size]
    actor, critic = [*front, *config.hidden, outputs], [*front, *(config.critic or ()), 1]
    return max(actor, critic, key=count_weights)


def count_weights(widths: list[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))


def _encoded_width(leaf: Leaf, cnn: str) -> int:
    if leaf.kind != "image":
        return leaf.features
    window, stride = _field_of_view(cnn)
    sides = map(sum, zip(feature_shape(leaf)[:2], padding(leaf, cnn), strict=True))
    return CNNS[cnn][-1].filters * math.prod((side - window) // stride + 1 for side in sides)


def _field_of_view(cnn: str) -> tuple[int, int]:
    """In pixels: the side of what one output of the last layer sees, and the step to the next."""
    window = stride = 1
    for layer in CNNS[cnn]:
        window += (layer.kernel - 1) * stride
        stride *= layer.stride
    return window, stride
