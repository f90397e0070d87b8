"""Acting in NumPy gives what the traced graph itself does."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import probes
import pytest
import tensorflow as tf
from helpers import build, probe, train

import rltrain
from rltrain.engine.compiler.acting_program import ActingProgram
from rltrain.rl.random import Random
from rltrain.rl.rollout import observation_specs

COPIES = 5


def agent_for(name, masked=False, network=None, params=None, **kwargs):
    env = probe("Strict", masked=masked, **kwargs) | {"action_mask": masked, "normalize_obs": True}
    agent, runner = build(
        name, env, network={"hidden": [8], "xla": False} | (network or {}), params=params or {}
    )
    runner.close()
    # Untrained policies are too close to uniform to tell a wrong operation from a right one.
    generator = np.random.default_rng(0)
    for path, variable in agent.variables().items():
        if path.endswith(("weights", "mean", "variance")):
            least = 0.5 if path.endswith("variance") else -1
            variable.assign(generator.uniform(least, 1, variable.shape))
    agent.steps.assign(10**6)
    env = probes.Strict(masked=masked, **kwargs)
    leaves = agent.spaces.empty(COPIES)
    for row in range(COPIES):
        observation, info = env.reset(seed=row)
        agent.spaces.write(leaves, row, observation, info.get("action_mask"))
    return agent, leaves


def actor_for(agent, calls, after=lambda action: action):
    specs = observation_specs(agent.spaces, COPIES)

    def acting(tick, *leaves):
        observation = dict(zip(specs, leaves, strict=True))
        return [after(agent.act(observation, Random(tick).per_row(COPIES)))]

    purpose = f"test {after.__name__}"
    return ActingProgram(agent, purpose, acting, [*specs.values()], agent.variables(), False, calls)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ppo", {"masked": True}),
        ("ppo", {"observations": "everything", "actions": "dials", "masked": True}),
        ("a2c", {"actions": "bounded", "network": {"layer_norm": True, "activation": "relu"}}),
        ("dqn", {"masked": True, "params": {"dueling": True, "quantiles": 3}}),
        ("sac", {"actions": "bounded"}),
        ("td3", {"actions": "bounded"}),
        ("random", {"actions": "unbounded"}),
    ],
)
def test_numpy_and_tensorflow_act_alike(name, options):
    agent, leaves = agent_for(name, **options)
    split, whole = actor_for(agent, calls=4), actor_for(agent, calls=1)
    assert (split.runs_in_numpy, whole.runs_in_numpy) == (True, False)
    for tick in range(1, 11):
        (got,), (expected,) = split(tick, leaves), whole(tick, leaves)
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def test_new_weights_are_taken_up():
    agent, leaves = agent_for("td3", actions="bounded", params={"action_noise": 0})
    actor = actor_for(agent, calls=4)
    assert actor(1, leaves)[0].any()
    agent.actor.weights.assign(0 * agent.actor.weights)
    actor.variables_changed()
    assert not actor(2, leaves)[0].any()


def test_an_unknown_operation_is_left_to_tensorflow():
    def backwards(action):
        return action[::-1]

    agent, leaves = agent_for("sac", actions="bounded")
    actor = actor_for(agent, 4, backwards)
    assert not actor.runs_in_numpy
    np.testing.assert_array_equal(actor(1, leaves)[0], actor_for(agent, 1)(1, leaves)[0][::-1])


def test_acting_that_changes_a_variable_does_so_once_a_call():
    def counted(action):
        agent.calls.assign_add(1.0)
        return action

    agent, leaves = agent_for("ppo")
    agent.calls = tf.Variable(0.0)
    actor = actor_for(agent, 4, counted)
    for tick in range(3):
        actor(tick, leaves)
    assert agent.calls.numpy() == 3


def test_acting_may_need_nothing_but_the_observation():
    agent, (observation,) = agent_for("random")
    spec = tf.TensorSpec(observation.shape)
    actor = ActingProgram(agent, "test rule", lambda _, seen: [-seen], [spec], {}, False, 4)
    assert actor.runs_in_numpy
    np.testing.assert_array_equal(actor(1, [observation])[0], -observation)


def test_threads_can_share_a_new_policy():
    policy = rltrain.load(train("ppo", "CartPole-v1", total_steps=1).run_dir)
    with ThreadPoolExecutor(4) as threads:
        actions = list(threads.map(policy.act, [[0, 0, 0.1, 0]] * 16))
    assert actions == [policy.act([0, 0, 0.1, 0])] * 16
