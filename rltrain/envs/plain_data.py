"""The part of an `info` that is data, which can be kept, sent and saved without pickling code."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np

_ATOMS = {bool, int, float, str, type(None)}


def plain_copy(value: Any) -> Any:
    """Numbers, text, arrays, and mappings and sequences of them. Any other object becomes None."""
    if type(value) in _ATOMS:
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.copy() if value.dtype.kind in "biufU" else None
    if isinstance(value, Mapping):
        return {plain_copy(key): plain_copy(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain_copy, value))
    return next((atom(value) for atom in (int, float) if isinstance(value, atom)), None)


def to_array(value: Any) -> np.ndarray:
    """A plain copy as bytes."""
    return np.frombuffer(json.dumps(_tagged(value)).encode(), np.uint8)


def from_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes(), object_hook=_untagged)


def _tagged(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: [b64encode(value.tobytes()).decode(), value.dtype.str, value.shape]}
    if isinstance(value, dict):
        return {"dict": [[_tagged(key), _tagged(part)] for key, part in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": list(map(_tagged, value))}
    return list(map(_tagged, value)) if isinstance(value, list) else value


def _untagged(tagged: dict[str, Any]) -> Any:
    ((kind, parts),) = tagged.items()
    if kind in ("dict", "tuple"):
        return dict(parts) if kind == "dict" else tuple(parts)
    content, dtype, shape = parts
    array = np.frombuffer(b64decode(content), dtype).reshape(shape).copy()
    return array if kind == "array" else array[()]
