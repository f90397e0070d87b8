"""A flat vector of weights loads only into a network that cuts it up in the same way."""

from pathlib import Path

import keras
import pytest
from helpers import config

from rltrain import InputError
from rltrain.engine import weight_layout
from rltrain.planning.plan import plan_run
from rltrain.runs.tensor_file import TensorFile, write_tensors


class Gains(keras.Layer):
    def __init__(self, shape):
        super().__init__()
        self.gains = self.add_weight(tuple(shape), "ones")

    def call(self, observation):
        return observation * keras.ops.reshape(self.gains, [4])


def agent_with(shape):
    encoder = {"id": "test_weight_layout:Gains", "kwargs": {"shape": shape}}
    network = {"hidden": [3], "layer_norm": True, "encoder": encoder}
    return plan_run(config("dqn", "CartPole-v1", network=network)).make_agent()


def file_with(info):
    write_tensors(Path("policy.safetensors"), "policy", {}, info)
    return TensorFile(Path("policy.safetensors"), "policy")


def test_a_vector_of_the_right_length_and_another_meaning_is_refused():
    record = weight_layout.record(agent_with([2, 2]))
    assert record["weight_layout"]["network"] == [
        "q.encoder.variable [2, 2]",
        "q.hidden0.kernel [4, 3]", "q.hidden0.bias [3]", "q.norm0.gamma [3]", "q.norm0.beta [3]",
        "q.kernel [3, 2]", "q.bias [2]",
    ]  # fmt: skip
    weight_layout.require_same(agent_with([2, 2]), file_with(record))
    weight_layout.require_same(edited := agent_with([4]), file_with({}))
    with pytest.raises(InputError, match=r"variable \[2, 2\] where q.encoder.variable \[4\]"):
        weight_layout.require_same(edited, file_with(record))
