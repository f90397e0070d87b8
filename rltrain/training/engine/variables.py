"""Moving a tree of variables to and from a file, without a second copy of a large one."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from rltrain.errors import InputError
from rltrain.runs.tensor_file import TensorFile


def views(variables: Mapping[str, tf.Variable], prefix: str = "") -> dict[str, np.ndarray]:
    """The values, sharing the variables' memory. Drop them before training goes on."""
    return {
        prefix + name: np.asarray(variable.read_value_no_copy()._numpy())
        for name, variable in variables.items()
    }


def load(variables: Mapping[str, tf.Variable], file: TensorFile, prefix: str = "") -> None:
    for name, variable in variables.items():
        found, needed = file.shapes.get(prefix + name), tuple(variable.shape)
        if found != needed:
            has = "nothing" if found is None else f"shape {found}"
            raise InputError(
                f"{file.path} does not fit this config: for {name} it has {has}, and {needed} is "
                "needed. The algorithm, network, spaces and normalisation must match."
            )
    for name, variable in variables.items():
        row = 0
        for block in file.blocks(prefix + name):
            if block.shape == tuple(variable.shape):
                variable.assign(block)
            else:
                variable.scatter_nd_update(np.arange(row, row + len(block))[:, None], block)
                row += len(block)
