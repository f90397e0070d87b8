"""When a policy acts in NumPy, as far as can be told without TensorFlow."""

from itertools import pairwise

from rltrain.config.schema import NetworkConfig
from rltrain.envs.spaces import Spaces
from rltrain.networks.sizes import GATES, encoded_width

# Past this many multiplications TensorFlow is faster, and NumPy would start threads of its own.
LARGEST_PRODUCT = 2**18
FEWEST_CALLS_TO_GAIN = 4
_ACTIVATIONS = ("relu", "tanh", "elu")


def obstacle(
    network: NetworkConfig, spaces: Spaces, outputs: int, copies: int, calls: int | None
) -> str | None:
    """What keeps a built-in network from acting in NumPy, `calls` times between updates."""
    if spaces.has_images:
        return "it reads images"
    if calls is not None and calls < FEWEST_CALLS_TO_GAIN:
        return f"it learns after fewer than {FEWEST_CALLS_TO_GAIN} steps of each copy"
    if network.hidden and network.activation not in _ACTIVATIONS:
        return f"network.activation is not one of {', '.join(_ACTIVATIONS)}"
    features, size = encoded_width(network, spaces), network.memory_size if network.memory else 0
    layers = dict.fromkeys(pairwise([features + size, *network.hidden, outputs]), "network.hidden")
    if network.memory:
        layers[max(features, size), GATES[network.memory] * size] = "network.memory_size"
    rows, columns = largest = max(layers, key=lambda layer: layer[0] * layer[1])
    if copies * rows * columns > LARGEST_PRODUCT:
        return (
            f"{copies} copies through a layer of {rows}x{columns} are too many for NumPy "
            f"(env.num_envs, {layers[largest]})"
        )
    return None
