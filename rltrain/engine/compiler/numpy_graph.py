"""The part of a traced graph that depends on some of its inputs, run in NumPy."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from rltrain.engine.compiler.fast_path import LARGEST_PRODUCT

_PLAIN: dict[str, Callable[..., Any]] = {
    "AddV2": np.add,
    "ArgMax": lambda values, axis: values.argmax(int(axis)),
    "BiasAdd": np.add,
    "ConcatV2": lambda *parts: np.concatenate(parts[:-1], int(parts[-1])),
    "Elu": lambda values: np.where(values > 0, values, np.expm1(values)),
    "Equal": np.equal,
    "Exp": np.exp,
    "GatherV2": lambda values, indices, axis: values.take(indices, int(axis)),
    "GreaterEqual": np.greater_equal,
    "LogSoftmax": lambda logits: logits - np.logaddexp.reduce(logits, -1, keepdims=True),
    "MatMul": np.dot,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "RealDiv": np.divide,
    "Relu": lambda values: np.maximum(values, 0),
    "Round": np.rint,
    "Rsqrt": lambda values: 1 / np.sqrt(values),
    "SelectV2": np.where,
    "Sigmoid": lambda values: np.reciprocal(np.exp(-values) + 1),
    "Square": np.square,
    "Sub": np.subtract,
    "Tanh": np.tanh,
}
_REDUCTIONS: dict[str, Any] = {"Max": np.maximum.reduce, "Mean": np.mean, "Sum": np.add.reduce}
_RESHAPES = {"ExpandDims", "Identity", "Reshape", "Squeeze", "StopGradient", "StridedSlice"}


class Unsupported(Exception):
    """The graph does something that is better left to TensorFlow."""


class Node(NamedTuple):
    """An operation as plain data. `operands` are places in the list of values so far."""

    kind: str
    operands: list[int]
    setting: Any


class _Step(NamedTuple):
    kind: str
    operands: list[tf.Tensor]
    setting: Any
    result: tf.Tensor


class Split(NamedTuple):
    """The values are the inputs, then the `given` tensors, then each node's result."""

    given: list[tf.Tensor]
    nodes: list[Node]
    outputs: list[int]


def downstream(sources: Sequence[tf.Tensor]) -> list[tf.Operation]:
    """The operations that depend on `sources`, each after its operands."""
    reached, found = {source.op for source in sources}, []
    for operation in sources[0].graph.get_operations():
        if any(operand.op in reached for operand in operation.inputs):
            reached.add(operation)
            found.append(operation)
    return found


def split(inputs: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> Split:
    """What leads from `inputs` to `outputs`, and the other tensors that it has to be given."""
    for operation in inputs[0].graph.get_operations():
        if operation.op_def.is_stateful and operation.type != "ReadVariableOp":
            raise Unsupported
    steps = _steps_between(inputs, outputs)
    made = {tensor.ref() for tensor in (*inputs, *(step.result for step in steps))}
    used = [*(operand for step in steps for operand in step.operands), *outputs]
    given = list({tensor.ref(): tensor for tensor in used if tensor.ref() not in made}.values())
    places = {tensor.ref(): place for place, tensor in enumerate((*inputs, *given))}
    nodes: list[Node] = []
    for kind, operands, setting, result in steps:
        if kind == "Reshape" and result.shape == operands[0].shape:
            places[result.ref()] = places[operands[0].ref()]
        else:
            places[result.ref()] = len(inputs) + len(given) + len(nodes)
            nodes.append(Node(kind, [places[operand.ref()] for operand in operands], setting))
    return Split(given, nodes, [places[output.ref()] for output in outputs])


def _steps_between(inputs: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> list[_Step]:
    needed, steps = {output.op for output in outputs}, []
    for operation in reversed(downstream(inputs)):
        if operation in needed:
            steps.append(step := _Step(*_describe(operation), operation.outputs[0]))
            needed.update(operand.op for operand in step.operands)
    return steps[::-1]


def _describe(operation: tf.Operation) -> tuple[str, list[tf.Tensor], Any]:
    kind, operands, result = operation.type, list(operation.inputs), operation.outputs[0]
    if not all(tensor.shape.is_fully_defined() for tensor in (*operands, result)):
        raise Unsupported
    if kind == "Cast":
        return kind, operands, result.dtype.name
    if (kind in _RESHAPES or kind in _REDUCTIONS) and _keeps_every_element(operation):
        return "Reshape", operands[:1], result.shape.as_list()
    if kind == "StridedSlice" and (columns := _columns(operation)):
        return "Columns", operands[:1], columns
    is_float_reduction = kind in _REDUCTIONS and result.dtype.is_floating
    if is_float_reduction and (axes := tf.get_static_value(operands[1])) is not None:
        return kind, operands[:1], [np.ravel(axes).tolist(), operation.get_attr("keep_dims")]
    if kind in _PLAIN and _is_plain(operation):
        return kind, operands, None
    raise Unsupported


def _keeps_every_element(operation: tf.Operation) -> bool:
    before, after = operation.inputs[0].shape, operation.outputs[0].shape
    strides = tf.get_static_value(operation.inputs[3]) if operation.type == "StridedSlice" else 1
    return before.num_elements() == after.num_elements() and bool(np.all(strides == 1))


def _columns(operation: tf.Operation) -> list[int] | None:
    """The start and end of a slice that is `matrix[:, start:end]`."""
    before, after = operation.inputs[0].shape, operation.outputs[0].shape
    start, _, strides = map(tf.get_static_value, operation.inputs[1:])
    if not (before.rank == after.rank == 2 and before[0] == after[0] and np.all(strides == 1)):
        return None
    if start is None or len(start) != 2 or operation.get_attr("new_axis_mask"):
        return None
    first = slice(int(start[1]), None).indices(before[1])[0]
    return [first, first + after[1]]


def _is_plain(operation: tf.Operation) -> bool:
    if operation.type == "ArgMax":
        return operation.get_attr("output_type") == tf.int64
    if operation.type == "GatherV2":
        return not operation.get_attr("batch_dims")
    if operation.type != "MatMul":
        return True
    left, right = (operand.shape for operand in operation.inputs)
    transposed = operation.get_attr("transpose_a") or operation.get_attr("transpose_b")
    return not transposed and math.prod(left) * right[1] <= LARGEST_PRODUCT


def runnable(nodes: Sequence[Node], outputs: Sequence[int]) -> Callable[[list], list[np.ndarray]]:
    """A function from a list of the inputs and the given values to the outputs."""
    steps = [(_function(kind, setting), operands) for kind, operands, setting in nodes]

    # A non-finite result is for the caller to report.
    @np.errstate(all="ignore")
    def run(values: list[np.ndarray]) -> list[np.ndarray]:
        value_at = values.__getitem__
        for function, operands in steps:
            values.append(function(*map(value_at, operands)))
        return list(map(value_at, outputs))

    return run


def _function(kind: str, setting: Any) -> Callable[..., Any]:
    if kind in ("Cast", "Reshape"):
        return methodcaller("astype" if kind == "Cast" else "reshape", setting)
    if kind == "Columns":
        return itemgetter((slice(None), slice(*setting)))
    if kind in _REDUCTIONS:
        return partial(_REDUCTIONS[kind], axis=tuple(setting[0]), keepdims=setting[1])
    return _PLAIN[kind]
