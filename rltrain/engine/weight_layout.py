"""The names and shapes behind each network's flat vector, as a checkpoint records them.

Two vectors of one length can mean different things, as when an encoder is edited, or Keras comes to
order its weights otherwise.
"""

from itertools import zip_longest
from typing import Any

from rltrain.algorithms.agent import Agent
from rltrain.errors import InputError
from rltrain.networks.network import Network
from rltrain.runs.tensor_file import DamagedFile, TensorFile

_KEY = "weight_layout"


def record(agent: Agent) -> dict[str, Any]:
    """To add to a checkpoint's info."""
    return {_KEY: {path: network.layout() for path, network in agent.parts(Network).items()}}


def require_same(agent: Agent, file: TensorFile) -> None:
    """Of the networks that both have. An older file records none."""
    stored = file.info.get(_KEY, {})
    if not isinstance(stored, dict) or not all(isinstance(part, list) for part in stored.values()):
        raise DamagedFile(f"{file.path} does not describe its weights.")
    for path, layout in record(agent)[_KEY].items():
        for found, needed in zip_longest(stored.get(path, layout), layout, fillvalue="nothing"):
            if found != needed:
                raise InputError(
                    f"{file.path} does not fit this network: in {path} it has {found} where "
                    f"{needed} is needed. Use the algorithm, network and encoder that trained it."
                )
