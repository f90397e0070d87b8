"""Large arrays that are mostly zeros, such as a young replay, stored as their other rows."""

from collections.abc import Iterator

import numpy as np

from rltrain.runs.tensor_file import TensorFile

_SMALLEST_BYTES = 2**16
_STRETCH_BYTES = 2**10
# The rows are copied to be written, so a fuller array goes whole, from its own memory.
_FULLEST = 0.25


def pack(name: str, array: np.ndarray) -> dict[str, np.ndarray]:
    """`name`; or `name@values`, and `name@rows`: their row numbers, then the array's length."""
    if array.nbytes < _SMALLEST_BYTES:
        return {name: array}
    stretch = max(1, _STRETCH_BYTES // array[0].nbytes)
    count = len(array) // stretch
    used = np.flatnonzero(array[: count * stretch].reshape(count, -1).view(np.uint8).max(axis=1))
    if len(used) > _FULLEST * count:
        return {name: array}
    in_stretches = (used[:, None] * stretch + np.arange(stretch)).ravel()
    rows = np.concatenate([in_stretches, np.arange(count * stretch, len(array) + 1)])
    return {f"{name}@rows": rows, f"{name}@values": array[rows[:-1]]}


def shape_of(file: TensorFile, name: str) -> tuple[int, ...] | None:
    if f"{name}@rows" not in file.shapes:
        return file.shapes.get(name)
    return int(file.read(f"{name}@rows")[-1]), *file.shapes[f"{name}@values"][1:]


def stored_rows(file: TensorFile, name: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Row numbers and those rows, in blocks. Any other row is zeros."""
    packed = f"{name}@rows" in file.shapes
    rows, done = file.read(f"{name}@rows") if packed else np.arange(file.shapes[name][0]), 0
    for block in file.blocks(f"{name}@values" if packed else name):
        yield rows[done : done + len(block)], block
        done += len(block)
