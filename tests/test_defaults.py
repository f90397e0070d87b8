"""What the defaults rest on: held noise, a critic's own size, a delayed actor, and old policies."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from gauge import Gauge
from helpers import REPOSITORY, build, config, stop_after

import rltrain
from rltrain.planning.plan import plan_run
from rltrain.rl.held_noise import SPELL, held
from rltrain.rl.random import Random

FIXTURES = REPOSITORY / "tests" / "fixtures" / "format1"


@pytest.mark.parametrize("share", [0.0, 0.5, 1.0])
def test_held_noise_is_correlated_in_time_and_still_standard_normal(share):
    ticks = np.arange(2 * SPELL)[:, None]
    noise = held(Random(0).per_row(4000), tf.constant(ticks), share).normal().numpy()
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.02)
    assert abs(np.mean(noise[:, 1:] * noise[:, :-1])) < 0.02, "copies are independent"
    same = noise[1:] == noise[:-1]
    # Of the steps of a spell, 1/2, 1/4, ... or 1/64 draw anew.
    assert same.mean() == pytest.approx(share * (1 - np.mean(0.5 ** np.arange(1, 7))), abs=0.02)
    assert not same[SPELL - 1].any()


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_training_holds_its_actions_for_as_long_as_the_schedule_says(name):
    env = {"id": "gauge:Gauge", "kwargs": {"continuous": name == "sac"}, "num_envs": 64}
    agent, learner = build(name, env, params__hold_noise={"start": 1, "end": 0, "fraction": 1e-4})
    observation = {"observation": tf.zeros((64, 3), tf.float64)}

    def repeats():
        ticks = tf.range(4, dtype=tf.int64)
        actions = np.array([learner.act(observation, learner.step_random(t), t)[0] for t in ticks])
        return np.mean(actions[1:] == actions[:-1])

    assert repeats() > 0.85
    agent.steps.assign(900)
    assert repeats() < 0.65


def test_the_ratio_starts_at_one_under_held_noise():
    _, runner = build(
        "ppo", "Pendulum-v1", params__hold_noise=1, params__epochs=1, params__rollout_steps=16
    )
    runner.advance(256, bool)
    assert runner.advance(512, bool).means()["policy/kl"] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "part", "weights"),
    [("ppo", "network", (16 + 5 + 1) + (8 + 3)), ("sac", "critics", 2 * (10 + 3))],
)
def test_the_critic_has_its_own_layers(name, part, weights):
    run = config(name, "Pendulum-v1", network={"hidden": [4], "critic": [2]})
    assert getattr(plan_run(run).make_agent(), part).weights.shape == (weights,)


def test_a_critic_is_refused_where_there_is_none():
    with pytest.raises(rltrain.InputError, match=r"Did you mean 'network\.hidden'"):
        plan_run(config("dqn", "CartPole-v1", network__critic=[8]))


def test_sac_updates_its_actor_once_for_every_few_critic_updates():
    small = {"network__hidden": [4], "network__xla": False, "params__buffer_size": 200}
    agent, runner = build(
        "sac", "Pendulum-v1", params__policy_delay=4, params__learning_starts=16, **small
    )
    runner.advance(64, bool)
    optimizers = agent.critic_optimizer, agent.actor_optimizer, agent.temperature_optimizer
    assert [int(optimizer.steps) for optimizer in optimizers] == [24, 6, 6]


def test_a_far_reading_is_learned_from_and_exported_with_its_digits():
    units = {"shift": 1e7, "pay": 1e4}
    run = config("ppo", {"id": "gauge:Gauge", "kwargs": units}, total_steps=10_240)
    policy = rltrain.load(rltrain.fit(run).run_dir)
    assert rltrain.evaluate(policy, 10).mean == 1e5
    assert rltrain.export(policy, "policy.onnx", "onnx")["inputs"][0]["dtype"] == "float64"
    readings = Gauge(**units).in_units([[-1 / 8, 0.5, 3], [1 / 8, 0.5, 3]])
    (actions,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observation": readings})
    assert actions.tolist() == [0, 1]


def test_two_lines_start_from_a_policy_that_was_built_under_other_defaults():
    expected = np.load(FIXTURES / "expected" / "sac.npz")
    run = config("sac", "Pendulum-v1", params__buffer_size=200)
    started = rltrain.fit(run, init_from=FIXTURES / "sac", callback=stop_after(0))
    policy = rltrain.load(started.run_dir)
    assert np.allclose(list(map(policy.value, expected["observations"])), expected["values"], 1e-4)
    assert policy.config.params["n_step"] == 3
