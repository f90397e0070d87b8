"""What an algorithm is handed, on hosted and compiled environments."""

import logging

import numpy as np
import pytest
import tensorflow as tf
from helpers import build, metric_rows, probe, train

import rltrain
from rltrain.algorithms.random import UniformRandom
from rltrain.rl.rollout import rollout_specs
from rltrain.rl.state import zeros

ALWAYS_PAYS = {"desc": ["SF"], "is_slippery": False, "reward_schedule": [1, 1, 1]}


class Witness(UniformRandom):
    def prepare(self):
        specs = rollout_specs(self.spaces, 32, self.num_envs)
        self.seen = tf.nest.map_structure(lambda spec: zeros(spec.shape, spec.dtype), specs)

    def learn(self, batch, random):
        tf.nest.map_structure(lambda kept, new: kept.assign(new), self.seen, batch)
        return {}


rltrain.register("witness", Witness)


def first_rollout(env, **overrides):
    agent, runner = build("witness", env, **{"env__num_envs": 2} | overrides)
    runner.advance(1, bool)
    runner.close()
    return tf.nest.map_structure(lambda variable: variable.numpy(), agent.seen)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_last_observation_is_the_true_one_even_if_edited_in_place(workers):
    batch = first_rollout(probe("Counter"), env__workers=workers)
    before, after = (
        batch.observation["observation"][..., 0],
        batch.next_observation["observation"][..., 0],
    )
    assert before.T.tolist() == batch.time.T.tolist() == [[t % 3 for t in range(32)]] * 2
    assert np.array_equal(after, before + 1)
    assert np.array_equal(batch.truncated, after == 3)
    assert not batch.terminated.any()


def test_a_twin_gives_the_true_last_observation_too():
    batch = first_rollout("CartPole-v1", env__max_episode_steps=3)
    before, after = batch.observation["observation"], batch.next_observation["observation"]
    assert np.array_equal(batch.truncated, batch.time == 2)
    assert np.array_equal((after[:-1] == before[1:]).all(axis=-1), ~batch.truncated[:-1])
    assert after[..., 0] == pytest.approx(before[..., 0] + 0.02 * before[..., 1], abs=1e-6)


@pytest.mark.parametrize("compiled", ["auto", False])
def test_termination_wins_over_the_time_limit(compiled):
    lake = {"id": "FrozenLake-v1", "kwargs": {"desc": ["SG"], "is_slippery": False}}
    batch = first_rollout(lake, env__max_episode_steps=1, env__compiled=compiled)
    assert batch.terminated.any()
    assert np.array_equal(batch.terminated, batch.next_observation["observation"] == 1)
    assert np.array_equal(batch.truncated, ~batch.terminated)


@pytest.mark.parametrize("compiled", ["auto", False])
def test_neighbouring_seeds_share_no_stream(compiled):
    batches = [
        first_rollout("CartPole-v1", seed=s, env__num_envs=4, env__compiled=compiled)
        for s in (0, 1)
    ]
    assert len({tuple(row) for b in batches for row in b.observation["observation"][0]}) == 8
    assert len({tuple(column) for b in batches for column in b.action.T}) == 8


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_a_twins_time_limit_is_bootstrapped_through(name):
    env = {"id": "FrozenLake-v1", "kwargs": ALWAYS_PAYS, "max_episode_steps": 5}
    params = {"gamma": 0.9, "learning_rate": {"start": 0.01, "end": 0}}
    result = train(name, env, total_steps=40_000, params=params, network__hidden=[16])
    assert result.environment == "compiled"
    assert rltrain.load(result.run_dir).value(0) == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize("compiled", ["auto", False])
def test_the_target_syncs_once_for_every_501_environment_steps(compiled):
    params = {"train_every": 10, "gradient_steps": 1, "target_every": 501, "learning_starts": 0}
    agent, runner = build(
        "dqn", "CartPole-v1", env__num_envs=3, env__compiled=compiled, params=params
    )
    synced_at = []
    while runner.steps < 2100:
        before = agent.target.numpy()
        runner.advance(0, bool)
        if not np.array_equal(agent.target, before):
            synced_at.append(runner.steps)
    assert synced_at == [504, 1008, 1512, 2004]  # the first rollout of 12 past each multiple
    assert runner.updates == 210


def test_rounding_is_stated_and_no_schedule_runs_past_its_end(caplog):
    caplog.set_level(logging.INFO, "rltrain")
    rate = {"start": 1e-3, "end": 1e-4}
    params = {"learning_rate": rate, "rollout_steps": 128}
    result = train("ppo", "CartPole-v1", total_steps=2500, env__num_envs=8, params=params)
    assert "rounds up to 3,072" in caplog.text
    rates = [row["schedule/learning_rate"] for row in metric_rows(result.run_dir)]
    assert rates == pytest.approx(
        [1e-3 - 9e-4 * 1024 / 2500, 1e-3 - 9e-4 * 2048 / 2500, 1e-4], rel=1e-4
    )


@pytest.mark.parametrize("compiled", ["auto", False])
def test_whole_episode_methods_cap_an_endless_episode_and_say_so(compiled, caplog):
    caplog.set_level(logging.INFO, "rltrain")
    env = {"id": "CliffWalking-v1", "episode_cap": 12, "num_envs": 2, "compiled": compiled}
    result = train("monte_carlo", env, total_steps=48)
    assert "cut at 12 steps" in caplog.text
    assert [(row["step"], row["train/length"]) for row in metric_rows(result.run_dir)] == [
        (24, 12),
        (48, 12),
    ]


@pytest.mark.parametrize(
    "env", [probe("Counter", length=5), {"id": "FrozenLake-v1", "kwargs": ALWAYS_PAYS}]
)
def test_reported_returns_are_raw_whatever_the_agent_learns_from(env):
    scaling = {"env__clip_reward": 0.25, "env__normalize_reward": True, "env__max_episode_steps": 5}
    assert first_rollout(env, **scaling | {"env__normalize_reward": False}).reward.max() == 0.25
    result = train("witness", env, total_steps=64, eval__every=32, **scaling)
    assert {(row["train/return"], row["eval/return"]) for row in metric_rows(result.run_dir)} == {
        (5, 5)
    }
