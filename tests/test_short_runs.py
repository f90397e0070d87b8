"""Defaults that follow from what the user did set."""

import pytest
from helpers import config, probe, train

import rltrain
from rltrain.planning.plan import plan_run


def test_a_short_ppo_run_gets_enough_rollouts_to_learn():
    assert plan_run(config("ppo", "CartPole-v1")).settings.rollout_steps == 128
    result = train("ppo", "CartPole-v1", total_steps=4000)
    assert rltrain.evaluate(rltrain.load(result.run_dir), 10).mean > 50


@pytest.mark.parametrize(("given", "pair"), [("train_every", (4, 1)), ("gradient_steps", (1, 4))])
def test_half_of_sacs_update_ratio_leaves_the_other_half_at_one(given, pair):
    settings = plan_run(config("sac", "Pendulum-v1", params={given: 4})).settings
    assert (settings.train_every, settings.gradient_steps) == pair


def test_without_a_discount_the_reward_scale_stops_at_the_time_limit():
    env = probe("Table", kind="endless") | {"max_episode_steps": 5}
    result = train("a2c", env, total_steps=2000, params__gamma=1, network__xla=False)
    assert float(rltrain.load(result.run_dir).agent.reward_scale.largest) == 5
