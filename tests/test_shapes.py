"""Observations with text or boards in them, and actions that mix choices and amounts."""

import numpy as np
import onnxruntime
import pytest
import shaped
import shaped_encoders
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete, Text, Tuple
from helpers import build, config, same_arrays, stop_after, train, weights

import rltrain
from rltrain import InputError
from rltrain.envs.actions import Actions
from rltrain.envs.spaces import Spaces
from rltrain.planning.checking import check
from rltrain.planning.plan import plan_run
from rltrain.rl.actions import distribution

ORDERS = {"id": "shaped:Orders", "action_mask": True, "num_envs": 4}
QUICK = {"rollout_steps": 25, "batch_size": 50, "gamma": 0, "learning_rate": 5e-3}


def test_a_large_board_is_learned_without_the_text_beside_it():
    run = config("ppo", {"id": "shaped:Board", "num_envs": 4}, total_steps=2000)
    run["params"] = QUICK | {"learning_rate": 1e-3}
    (notice,) = check(plan_run(run))["notices"]
    assert "observation.mission (Text), observation.log (Sequence)" in notice
    policy = rltrain.load(rltrain.fit(run).run_dir)
    assert rltrain.evaluate(policy, 8).mean > 9
    assert policy.act(shaped.Board().reset(seed=0)[0]) in range(3)


@pytest.mark.parametrize(("shape", "high", "largest", "kind", "board"), [
    ((7, 7, 3), 255, 10, "real", True),
    ((40, 40), 255, 10, "real", True),
    ((40, 40), 255, 0, "image", False),
    ((20, 20), 255, 200, "real", False),
    ((84, 84), 255, 10, "image", False),
])  # fmt: skip
def test_a_board_is_told_from_a_picture_by_what_it_holds(shape, high, largest, kind, board):
    first = np.zeros(shape, np.uint8)
    first[0] = largest
    declared = Spaces.describe(Box(0, high, shape, np.uint8), Discrete(2), False)
    (leaf,) = (seen := declared.having_seen(first)).leaves
    assert (leaf.kind, leaf.board, leaf.unit_range) == (kind, board, (0, 1 if board else 255))
    seen.require_same(declared, "No fit")


def test_spaces_that_leave_nothing_to_work_with_are_refused():
    with pytest.raises(InputError, match=r"observation \(Text\) has no fixed size"):
        Spaces.describe(Text(5), Discrete(2), False)
    with pytest.raises(InputError, match="No policy can choose from Text"):
        Spaces.describe(Discrete(2), Dict(say=Text(5), go=Discrete(2)), False)


@pytest.mark.parametrize(("name", "shape"), [("Flat", (None, 32)), ("Shaped", (None, 8, 4))])
def test_an_encoder_gets_its_own_shape_if_it_asks(name, shape):
    run = config("reinforce", "shaped:Window", network__encoder=f"shaped_encoders:{name}")
    plan_run(run).make_agent()
    assert shaped_encoders.SEEN[-1] == shape


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    run = config("ppo", ORDERS, total_steps=4000, params=QUICK, network__hidden=[16])
    return run, rltrain.fit(run, out=tmp_path_factory.mktemp("orders") / "run").run_dir


def test_choices_and_amounts_are_learned_together(orders):
    policy, env = rltrain.load(orders[1]), shaped.Orders()
    assert rltrain.evaluate(policy, 8).mean > 0.9 * env.BEST
    observation, info = env.reset(seed=0)
    for stochastic in (False, True):
        action = policy.act(observation, stochastic, mask=info["action_mask"])
        observation, *_, info = env.step(action)


def test_mixed_actions_resume_exactly_and_pass_through_workers(orders):
    run, unbroken = orders
    run = run | {"env": ORDERS | {"workers": 2}}
    stopped = rltrain.fit(run, callback=stop_after(1000))
    assert stopped.steps < 4000
    assert same_arrays(weights(rltrain.resume(stopped.run_dir).run_dir), weights(unbroken))


def test_each_part_of_an_action_is_a_port_of_the_export(orders):
    policy = rltrain.load(orders[1])
    ports = rltrain.export(policy, "orders.onnx", "onnx")["outputs"]
    names = [port["name"] for port in ports]
    assert names == ["action_amount", "action_extra_0", "action_extra_1", "action_item"]
    rltrain.export(policy, "orders")
    observation, info = shaped.Orders().reset(seed=3)
    action = policy.act(observation, mask=info["action_mask"])
    expected = [action["amount"], *action["extra"], action["item"]]
    mask = policy.spaces.actions.flat_mask(info["action_mask"])
    inputs = {"observation": observation[None], "action_mask": mask[None]}
    saved = tf.saved_model.load("orders")(*inputs.values())
    converted = onnxruntime.InferenceSession("orders.onnx").run(names, inputs)
    for results in (converted, [saved[name].numpy() for name in names]):
        for result, part, port in zip(results, expected, ports, strict=True):
            assert result.dtype == port["dtype"]
            np.testing.assert_allclose(result[0], part, atol=1e-5)


@pytest.mark.parametrize("name", ["random", "reinforce", "actor_critic", "a3c", "trpo"])
def test_the_other_policy_gradient_methods_take_mixed_actions(name):
    params = {"actor_critic": {"critic": "q"}, "trpo": {"rollout_steps": 8}}.get(name, {})
    network = {"hidden": [4], "xla": False}
    result = train(name, ORDERS, total_steps=30, params=params, network=network)
    assert result.updates > 0 or name == "random"


def test_mixed_actions_are_taken_in_numpy():
    _, runner = build("ppo", ORDERS, network__hidden=[4], network__xla=False)
    assert runner._collector._act.runs_in_numpy
    runner.close()


@pytest.mark.parametrize("name", ["dqn", "sac"])
def test_methods_that_cannot_mix_name_those_that_can(name):
    with pytest.raises(InputError, match=r"These do: .*a2c, a3c, trpo, ppo\b"):
        plan_run(config(name, ORDERS))


def test_a_mixed_actions_probability_is_the_product_of_its_parts():
    actions = Actions.describe(Tuple([Box(-1, 1), Discrete(3)]))
    outputs, mask = tf.constant([[0, np.log(3), 9, 0.5]], tf.float32), [[True, True, False]]
    policy = distribution(actions, outputs, tf.zeros((1, 1)), {"action_mask": tf.constant(mask)})
    density = np.exp(-0.5) / np.sqrt(2 * np.pi)
    assert np.exp(policy.log_prob(tf.constant([[1, 1.5]]))) == pytest.approx([0.75 * density])
    assert policy.mode().numpy().tolist() == [[1, 0.5]]
