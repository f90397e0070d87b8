"""Networks from the config: an encoder that follows from the space, hidden layers, heads."""

import math
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import keras
from keras import initializers, layers

from rltrain.config.imports import ImportScope, check_arguments
from rltrain.config.schema import NetworkConfig
from rltrain.envs.spaces import Leaf, Spaces
from rltrain.errors import InputError
from rltrain.networks.inputs import Inputs
from rltrain.networks.network import Network
from rltrain.networks.sizes import CNNS, feature_shape, padding


class Head(NamedTuple):
    """A linear output. With `constant`, a learned vector that starts there and has no input."""

    size: int
    gain: float = 1.0
    constant: float | None = None


class NetworkBuilder:
    def __init__(
        self, config: NetworkConfig, spaces: Spaces, inputs: Inputs, scope: ImportScope, seed: int
    ) -> None:
        self._config = config
        self._spaces = spaces
        self._inputs = inputs
        self._scope = scope
        self._seeds = random.Random(seed)

    def __call__(
        self, heads: Mapping[str, Head], *, shared: bool = False, takes_action: bool = False
    ) -> Network:
        """Each head has hidden layers of its own, unless they are `shared` or read images."""
        shared = shared or (self._spaces.has_images and not takes_action)
        with _python_seed(self._seeds.getrandbits(64)):
            leaves = [keras.Input(feature_shape(leaf)) for leaf in self._spaces.observed]
            action = [keras.Input((self._spaces.actions.width,))] if takes_action else []
            outputs: dict[str, Any] = {}
            torso = None
            for name, head in heads.items():
                if head.constant is not None:
                    outputs[name] = LearnedConstant(head.size, head.constant)(leaves[0])
                    continue
                if torso is None or not shared:
                    torso = self._hidden_layers(_join([*self._encode(leaves), *action]))
                outputs[name] = layers.Dense(head.size, **self._initializers(torso, head.gain))(
                    torso
                )
            return Network(keras.Model([*leaves, *action], outputs), self._inputs)

    def _encode(self, leaves: list[Any]) -> list[Any]:
        described = self._spaces.observed
        if (named := self._config.encoder) is None:
            return [
                self._convolutions(leaf, features) if leaf.kind == "image" else features
                for leaf, features in zip(described, leaves, strict=True)
            ]
        encoder = self._scope.subclass(named.id, keras.Layer, "keras.Layer")
        if encoder.__module__.partition(".")[0] in ("keras", "tensorflow"):
            # Some of those load code from a path that a stranger's checkpoint could name.
            raise InputError(f"network.encoder: {named.id} should be a layer class of your own.")
        check_arguments(encoder.__init__, f"network.encoder: {named.id}", None, **named.kwargs)
        by_name = {
            ".".join(map(str, leaf.path)): features
            for leaf, features in zip(described, leaves, strict=True)
        }
        return [encoder(**named.kwargs)(by_name.get("", by_name))]

    def _convolutions(self, leaf: Leaf, image: Any) -> Any:
        rows, columns = padding(leaf, self._config.cnn)
        if rows or columns:
            image = layers.ZeroPadding2D(((0, rows), (0, columns)))(image)
        for filters, kernel, stride in CNNS[self._config.cnn]:
            start = self._initializers(image, math.sqrt(2), kernel * kernel)
            image = layers.Conv2D(filters, kernel, stride, activation="relu", **start)(image)
        return image

    def _hidden_layers(self, features: Any) -> Any:
        for width in self._config.hidden:
            features = layers.Dense(width, **self._initializers(features, math.sqrt(2)))(features)
            if self._config.layer_norm:
                features = layers.LayerNormalization(epsilon=1e-5)(features)
            features = layers.Activation(self._config.activation)(features)
        return features

    def _initializers(self, features: Any, gain: float, window: int = 1) -> dict[str, Any]:
        if self._config.init == "fan_in":
            bound = (window * features.shape[-1]) ** -0.5
            names = ("kernel_initializer", "bias_initializer")
            return {name: initializers.RandomUniform(-bound, bound) for name in names}
        if self._config.init == "orthogonal":
            return {"kernel_initializer": initializers.Orthogonal(gain)}
        return {"kernel_initializer": f"{self._config.init}_uniform"}


class LearnedConstant(keras.Layer):
    def __init__(self, size: int, start: float) -> None:
        super().__init__()
        self.vector = self.add_weight((1, size), initializers.Constant(start))

    def call(self, batch: Any) -> Any:
        return keras.ops.broadcast_to(
            self.vector, (keras.ops.shape(batch)[0], self.vector.shape[1])
        )

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.vector.shape[1]


def _join(parts: list[Any]) -> Any:
    flat = [part if len(part.shape) == 2 else layers.Flatten()(part) for part in parts]
    return flat[0] if len(flat) == 1 else layers.Concatenate()(flat)


@contextmanager
def _python_seed(seed: int) -> Iterator[None]:
    """Keras seeds an initialiser from Python's generator, so this reaches a user's layers too."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)
