"""Natively vectorised environments, in each autoreset mode."""

import threading

import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from helpers import build, config, final_state, metric_rows, same_arrays, stop_after
from shaped import Orders
from test_contract import NO_BOOTSTRAP, is_continuous, learn_probe, settings
from vectorised import Native

import rltrain
from rltrain.engine.averages import RETURN, Averages
from rltrain.planning.plan import plan_run

MODES = ["NextStep", "SameStep", "Disabled"]
every_mode = pytest.mark.parametrize("mode", MODES)


def native(mode, **kwargs):
    return {"id": "vectorised:Native", "kwargs": {"mode": mode, **kwargs}}


def tables(variant, mode, **kwargs):
    kwargs |= {"mode": mode, "continuous": is_continuous(variant), "hidden": mode == "NextStep"}
    return {"id": "vectorised:tables", "kwargs": kwargs}


def rollouts(algorithm, env, count, **overrides):
    _, runner = build(algorithm, env, network__hidden=[4], **overrides)
    averages = Averages()
    collected = [runner._collector.collect(averages, bool) for _ in range(count)]
    runner.close()
    return collected, averages.means()


@every_mode
@pytest.mark.parametrize(
    ("algorithm", "overrides"),
    [("a2c", {"params__rollout_steps": 5}), ("dqn", {"params__train_every": 3}), ("reinforce", {})],
)
def test_every_step_that_is_learned_from_is_real(mode, algorithm, overrides):
    env = native(mode, masked=True) | {"action_mask": True, "log_info": "count"}
    collected, means = rollouts(algorithm, env, 150, **overrides)
    for columns in collected:
        live = columns["time"] >= 0
        assert live.sum(axis=0).tolist() == [2, 3, 7] if algorithm == "reinforce" else live.all()
        count = columns["observation/observation"][..., 0]
        after = columns["next_observation/observation"][..., 0]
        assert (after == count + 1)[live].all()
        assert (columns["reward"] == after * live).all()
        assert (columns["terminated"] == (after == [2, -1, 7]))[live].all()
        assert columns["truncated"][:, 1][live[:, 1] & (after[:, 1] == 3)].all()
        assert columns["next_observation/action_mask"].argmax(-1)[live].tolist() == (
            (after % 2)[live].tolist()
        )
    assert 3 < means[RETURN] < 28
    assert 2 < means["train/info/count"] < 7
    if algorithm == "dqn":
        # The replay joins each step to the one before, unless its time is 0.
        time, before, after = (
            np.concatenate([columns[name] for columns in collected])
            for name in ("time", "observation/observation", "next_observation/observation")
        )
        assert (before[1:] == after[:-1])[time[1:] > 0].all()


@pytest.mark.parametrize(
    ("variant", "mode"),
    [("ppo", "NextStep"), ("ppo", "SameStep"), ("dqn", "NextStep"), ("dqn", "Disabled"),
     ("reinforce", "NextStep"), ("q_learning", "NextStep")],
)  # fmt: skip
def test_a_time_limit_is_bootstrapped_through(variant, mode):
    value = learn_probe(variant, tables(variant, mode), steps=12_000).value(0)
    assert 1 < value < 5.7 if variant in NO_BOOTSTRAP else value == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_termination_wins_over_a_time_limit_on_the_same_step(mode):
    policy = learn_probe("ppo", tables("ppo", mode, kind="constant", limit=1))
    assert policy.value(0) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("variant", "mode"), [("ppo", "SameStep"), ("dqn", "NextStep"), ("reinforce", "NextStep")]
)
def test_resuming_loses_only_the_episodes_under_way_and_says_so(variant, mode, caplog):
    stopped = rltrain.fit(
        settings(variant, tables(variant, mode), total_steps=800), callback=stop_after(360)
    )
    saved = final_state(stopped.run_dir)
    rltrain.resume(stopped.run_dir, callback=stop_after(0))
    assert same_arrays(final_state(stopped.run_dir), saved)
    assert "episodes under way" in caplog.text
    resumed = rltrain.resume(stopped.run_dir)
    assert resumed.status == "completed"
    assert 0 < stopped.steps < 800 <= resumed.steps


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    run = config("a2c", native("NextStep"), total_steps=30, network__hidden=[4])
    return rltrain.load(rltrain.fit(run, out=tmp_path_factory.mktemp("run")).run_dir)


@every_mode
def test_evaluation_takes_as_many_episodes_from_each_copy(policy, mode):
    env = native(mode) | {"log_info": "count"}
    score = rltrain.evaluate(policy, 9, env=env)
    assert (score.returns, score.info) == ([3, 6, 28] * 3, {"count": 4})
    firsts = [policy.value(np.array([0, copy])) for copy in range(3)]
    assert score.predicted_value == pytest.approx(np.mean(firsts), abs=1e-5)
    assert rltrain.evaluate(policy, 2, env=env).lengths == [2, 3]
    cut = rltrain.evaluate(policy, 9, env=env, overrides={"env.max_episode_steps": 4})
    assert cut.returns == [3, 6, 10] * 3


@pytest.mark.parametrize("can_be_copied", [True, False])
def test_an_object_is_evaluated_during_training(can_be_copied):
    vector = Native()
    vector.lock = None if can_be_copied else threading.Lock()
    run = config("a2c", vector, total_steps=300, network__hidden=[4])
    watched = rltrain.fit(run, {"eval.every": 60, "eval.episodes": 3})
    scores = [row["eval/return"] for row in metric_rows(watched.run_dir) if "eval/return" in row]
    assert len(scores) > 3
    assert scores == pytest.approx([37 / 3] * len(scores))
    assert hasattr(vector, "count") != can_be_copied
    assert not vector.closed
    if can_be_copied:
        assert same_arrays(final_state(watched.run_dir), final_state(rltrain.fit(run).run_dir))


def test_a_dict_of_masks_is_read_for_each_copy():
    env = {"id": lambda: SyncVectorEnv([Orders] * 2), "action_mask": True}
    assert len(rollouts("a2c", env, 3)[0]) == 3  # it refuses a masked action itself


def test_the_number_of_copies_is_the_vectors_own_unless_it_takes_one():
    assert plan_run(config("ppo", native("NextStep"))).config.env.num_envs == 3
    with pytest.raises(rltrain.InputError, match="has 3 copies"):
        plan_run(config("ppo", native("NextStep"), env__num_envs=8))
    sized = tables("ppo", "SameStep")
    assert plan_run(config("ppo", sized)).config.env.num_envs == 4
    assert plan_run(config("ppo", sized, env__num_envs=6)).config.env.num_envs == 6


@pytest.mark.filterwarnings("error:EnvPool seeds")
def test_envpool_trains_from_its_seed_and_is_scored_on_gymnasium():
    envpool = pytest.importorskip("envpool")
    run = config("a2c", "envpool:CartPole-v1", total_steps=1600, env__max_episode_steps=15)
    first, again, other = (rltrain.fit(run, {"seed": seed}) for seed in (0, 0, 1))
    assert first.environment == "hosted"
    assert same_arrays(final_state(first.run_dir), final_state(again.run_dir))
    assert not same_arrays(final_state(first.run_dir), final_state(other.run_dir))
    for env in (None, "CartPole-v1"):
        score = rltrain.evaluate(rltrain.load(first.run_dir), 20, env=env)
        assert score.returns == score.lengths
        assert 8 <= min(score.lengths) <= max(score.lengths) <= 15
    own = envpool.make_gymnasium("CartPole-v1", num_envs=3, max_episode_steps=5)
    assert rltrain.evaluate(rltrain.load(first.run_dir), 4, env=own).returns == [5] * 4
    with pytest.raises(rltrain.InputError, match="Did you mean 'CartPole-v"):
        plan_run(config("ppo", "envpool:CartPol-v1"))
