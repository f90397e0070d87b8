"""Moving a tree of variables to and from a file, without a second copy of a large one."""

from collections.abc import Collection, Mapping

import numpy as np
import tensorflow as tf

from rltrain.engine.compiler.program import shared_array
from rltrain.errors import InputError
from rltrain.runs import sparse
from rltrain.runs.tensor_file import TensorFile


def views(variables: Mapping[str, tf.Variable], prefix: str = "") -> dict[str, np.ndarray]:
    """The values, sharing the variables' memory. Drop them before training goes on."""
    return {prefix + name: shared_array(variable) for name, variable in variables.items()}


def load(
    variables: Mapping[str, tf.Variable],
    file: TensorFile,
    prefix: str = "",
    optional: Collection[str] = (),
) -> None:
    """A variable in `optional` keeps its value if the file lacks it."""
    present = {n: v for n, v in variables.items() if n not in optional or prefix + n in file.shapes}
    for name, variable in present.items():
        found, needed = sparse.shape_of(file, prefix + name), tuple(variable.shape)
        if found != needed:
            has = "nothing" if found is None else f"shape {found}"
            raise InputError(
                f"{file.path} does not fit this config: for {name} it has {has}, and {needed} is "
                "needed. The algorithm, network, spaces and normalisation must match."
            )
    for name, variable in present.items():
        dtype = variable.dtype.as_numpy_dtype
        if file.is_one_block(prefix + name):
            variable.assign(file.read(prefix + name).astype(dtype, copy=False))
            continue
        if shared_array(variable).any():
            variable.assign(tf.zeros_like(variable))
        for rows, block in sparse.stored_rows(file, prefix + name):
            variable.scatter_nd_update(rows[:, None], block.astype(dtype, copy=False))
