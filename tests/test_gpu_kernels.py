"""Whatever is traced outside XLA, against TensorFlow's list of GPU kernels, which needs no GPU."""

from functools import cache

import pytest
import tensorflow as tf
from helpers import build, probe
from tensorflow.core.framework.function_pb2 import FunctionDefLibrary
from tensorflow.python.framework import kernels

from rltrain.algorithms.registry import ALGORITHMS
from rltrain.engine.compiler import compile_cache, program

# TensorFlow moves an operation to the host by itself, unless it touches a variable.
ON_THE_HOST = {
    "GatherNd int64 bool": "drops the padding, once for each batch of whole episodes",
    "GatherNd int64 float32": "the same",
    "GatherNd int64 int64": "the same",
    "GatherV2 int32 int32 uint8": "picks a minibatch of the pictures that the host collected",
    "TruncateMod int64": "turns random bits into a minibatch's slot numbers",
    "UnsortedSegmentMin int64 int32 int32": "finds first visits, once for each batch of episodes",
}

MASKED = probe("Strict", observations="everything", masked=True) | {"action_mask": True}
DIALS = probe("Strict", actions="dials", masked=True) | {"action_mask": True}
CAMERA = probe("Strict", observations="camera", actions="bounded") | {"frame_stack": 2}
TAXI = {"id": "Taxi-v4", "action_mask": True}
CASES = {
    "random": (DIALS, {}),
    "value_iteration": (TAXI, {}),
    "monte_carlo": (TAXI, {}),
    "sarsa": (MASKED, {}),
    "q_learning": (TAXI, {}),
    "dqn": (MASKED, {"prioritized": True, "quantiles": 2, "n_step": 2}),
    "reinforce": ("CartPole-v1", {}),
    "actor_critic": ("Acrobot-v1", {}),
    "a2c": ("MountainCar-v0", {}),
    "a3c": (DIALS, {"workers": 1}),
    "trpo": (DIALS, {}),
    "ppo": (CAMERA, {}),
    "sac": (CAMERA, {"buffer_size": 100}),
    "td3": ("Pendulum-v1", {"buffer_size": 100}),
}


@cache
def gpu_kernels(operation):
    registered = kernels.get_registered_kernels_for_op(operation).kernel
    return [kernel for kernel in registered if kernel.device_type in ("GPU", "DEFAULT")]


def has_gpu_kernel(node):
    def holds(constraint):
        given = node.attr[constraint.name]
        types = given.list.type if given.HasField("list") else [given.type]
        return set(types) <= set(constraint.allowed_values.list.type)

    return any(all(map(holds, kernel.constraint)) for kernel in gpu_kernels(node.op))


def outside_xla(entry):
    functions = {f.signature.name: f for f in FunctionDefLibrary.FromString(entry.graph).function}
    waiting = [entry.facts["name"]]
    while waiting:
        function = functions.pop(waiting.pop(), None)
        if function is not None and not function.attr["_XlaMustCompile"].b:
            for node in function.node_def:
                waiting += [attribute.func.name for attribute in node.attr.values()]
                yield node


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_traced_operation_has_a_gpu_kernel(name, monkeypatch):
    nodes, trace = [], program._trace

    def recording(*arguments):
        entry, constants = trace(*arguments)
        nodes.extend(outside_xla(entry))
        return entry, constants

    monkeypatch.setattr(program, "_trace", recording)
    monkeypatch.setattr(compile_cache, "read", lambda key: None)
    env, params = CASES[name]
    build(name, env, params=params, network__xla=False)[1].close()
    assert len(nodes) > 50
    missing = set()
    for node in nodes:
        if not has_gpu_kernel(node):
            types = [tf.as_dtype(a.type).name for _, a in sorted(node.attr.items()) if a.type]
            missing.add(" ".join([node.op, *types]))
    unexplained = missing - ON_THE_HOST.keys()
    assert not unexplained, sorted(unexplained)
