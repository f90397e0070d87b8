"""A setting has its effect or is refused, and an override changes only what it names."""

import re
from pathlib import Path

import pytest
from helpers import REPOSITORY

from rltrain import InputError
from rltrain.config import yaml_text
from rltrain.config.loading import load_document
from rltrain.config.overrides import parse_overrides
from rltrain.planning.plan import plan_run


def plan(line, **options):
    """`CONFIG key=value ...`, where `algorithm@env` stands for a config of two lines."""
    name, *words = line.split()
    algorithm, _, env = name.partition("@")
    source = {"algorithm": algorithm, "env": env} if env else name
    return plan_run(source, parse_overrides(words), **options)


@pytest.mark.parametrize(
    ("line", "key", "mend"),
    [
        ("ppo_cartpole params.target_kl=0.02", "params.target_kl", "'params.stop_kl'"),
        ("ppo_cartpole params.kl_coef=2", "params.kl_coef", "params.objective=kl_penalty"),
        ("ppo_kl_cartpole params.clip_range=0.1", "params.clip_range", "'params.target_kl'"),
        ("ppo_cartpole params.epochs=1 params.stop_kl=0.1", "params.stop_kl", "params.epochs"),
        ("ppo_cartpole params.initial_std=0.3", "params.initial_std", "Box actions"),
        ("ppo_cartpole network.cnn=small", "network.cnn", "image"),
        ("ppo_cartpole network.hidden=[] network.layer_norm=true", "layer_norm", "hidden layers"),
        ("ppo_cartpole env.episode_cap=50", "env.episode_cap", "'env.max_episode_steps'"),
        ("pqn_cartpole env=Taxi-v4", "line 5: network.activation", "params.table=false"),
        ("q_learning_taxi params.trace_lambda=0.9", "params.trace_lambda", "rollout_steps"),
        ("q_learning_taxi params.optimizer=sgd", "params.optimizer", "a network"),
        ("random@CartPole-v1 network.hidden=[8]", "network.hidden", "a network"),
        ("random@CartPole-v1 params.gamma=0.5", "params.gamma", "learns"),
        ("dqn_cartpole params.learning_starts=1M", "params.learning_starts", "total_steps"),
        ("dqn_cartpole params.priority_beta.end=0.9", "priority_beta", "prioritized=true"),
        ("dqn_cartpole params.quantiles=8 params.loss=huber", "params.loss", "quantiles=0"),
        ("reinforce_cartpole params.value_coef=1", "params.value_coef", "baseline=value"),
        ("reinforce_cartpole params.importance=per_episode", "importance", "params.epochs"),
        ("a2c_cartpole params.n_step=17", "params.n_step", "params.rollout_steps"),
        (
            "sac_pendulum params.learn_temperature=false params.target_entropy=-2",
            "params.target_entropy",
            "'params.temperature'",
        ),
        ("q_learning_frozenlake eval.stop_at=0.7", "eval.stop_at", "eval.every"),
        ("sarsa_cliffwalking params.epsilon.fraction=0.5", "epsilon.fraction", "epsilon.end"),
    ],
)
def test_a_setting_without_effect_is_refused_with_the_mend(line, key, mend):
    with pytest.raises(InputError, match=f"{re.escape(key)}: has no effect .*{re.escape(mend)}"):
        plan(line)


@pytest.mark.parametrize(
    "line",
    [
        "pqn_cartpole env=Taxi-v4 params.table=false",
        "reinforce_cartpole eval.every=0",
        "dqn_acrobot params.quantiles=8",
        "ppo_pendulum env=CartPole-v1",
        "ppo_acrobot env=Taxi-v4",
        "a2c_cartpole params.n_step=16",
    ],
)
def test_an_override_may_switch_off_what_the_file_sets_and_the_result_still_fits(line):
    config = plan(line).config
    Path("config.yaml").write_text(config.to_yaml())
    assert plan("config.yaml").config == config


def test_a_runs_config_is_never_refused_but_an_override_of_it_is():
    stored = REPOSITORY / "tests/fixtures/format1/table/config.yaml"
    Path("old.yaml").write_text(stored.read_text().replace("trace_lambda: 0.0", "trace_lambda: 1"))
    assert "params.trace_lambda: has no effect" in plan("old.yaml").notices()[0]
    with pytest.raises(InputError, match="has no effect"):
        plan("old.yaml params.trace_lambda=0.5")


def test_a_short_trial_of_a_config_says_that_it_learns_nothing():
    assert "learns nothing" in plan("sac_pendulum total_steps=500").notices()[0]


def test_in_a_sweep_one_run_that_uses_a_setting_is_enough():
    from rltrain.planning.unused import refuse_unused

    def plans(*choices):
        return [plan(f"ppo_cartpole params.target_kl=0.02 {c}", strict=False) for c in choices]

    refuse_unused(plans("params.objective=clip", "params.objective=kl_penalty"))
    with pytest.raises(InputError, match="target_kl: has no effect"):
        refuse_unused(plans("params.epochs=2", "params.epochs=3"))


@pytest.mark.parametrize(
    ("line", "name", "expected"),
    [
        ("sarsa_cliffwalking params.epsilon.end=0", "epsilon", (0.1, 0, 1)),
        ("a2c@CartPole-v1 params.learning_rate.end=0", "learning_rate", (1e-3, 0, 1)),
        ("dqn@Taxi-v4 params.epsilon.start=0.5 params.epsilon.end=0", "epsilon", (0.5, 0, 0.3)),
        ("dqn_cartpole params.epsilon.start=0.5 params.epsilon.end=0", "epsilon", (0.5, 0, 0.2)),
        ("q_learning_taxi params.epsilon.end=0", "epsilon", (1, 0, 1)),
    ],
)
def test_only_the_named_part_of_a_schedule_changes(line, name, expected):
    assert tuple(plan(line).config.params[name].values()) == expected


def test_a_changed_schedule_means_the_same_once_it_is_written_to_a_file():
    ends = {"params.epsilon.start": 0.5, "params.epsilon.end": 0}
    document = load_document({"algorithm": "dqn", "env": "Taxi-v4"}).override(ends)
    Path("best.yaml").write_text(yaml_text.dump(document.values))
    assert plan("best.yaml").config.params["epsilon"]["fraction"] == 0.3
