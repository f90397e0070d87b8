"""Hyperparameter search: its spaces, pruning, continuing, and the config that it writes."""

import shutil
import signal
from functools import partial
from pathlib import Path
from statistics import fmean

import pytest
from helpers import cli, cli_json, config, metric_rows, same_arrays, weights
from sweep_helpers import Project, fingerprint, outcome, statuses

import rltrain
from rltrain.algorithms.registry import ALGORITHMS
from rltrain.errors import InputError
from rltrain.planning.plan import plan_run
from rltrain.runs.folder import RunFolder

pytest.importorskip("optuna")
from optuna.distributions import FloatDistribution, IntDistribution

from rltrain.experiments.tuning import tune
from rltrain.experiments.tuning.space import as_overrides, load_space, read_space

PPO = partial(plan_run, config("ppo", "CartPole-v1"))
TUNABLE = [
    n for n, a in ALGORITHMS.items() if a.built_in and n not in ("random", "value_iteration")
]


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [(name, "Pendulum-v1" if name in ("sac", "td3") else "FrozenLake-v1") for name in TUNABLE]
    + [("q_learning", "CartPole-v1"), ("sarsa", "CartPole-v1")],
)
def test_default_spaces_fit_their_algorithms_and_leave_out_what_is_fixed(algorithm, env):
    planner = partial(plan_run, {"algorithm": algorithm, "env": env})
    whole, rest = (load_space(None, planner, fixed) for fixed in ((), ["params.gamma"]))
    assert whole.keys() - rest.keys() == {"params.gamma"}


def test_an_override_of_part_of_a_section_leaves_the_rest_to_search():
    lake = config("q_learning", "FrozenLake-v1", total_steps=100)
    space = {"params.gamma": [0.5, 0.6], "params.learning_rate": [0.25]}
    result = tune(lake, {"params": {"gamma": 0.9}}, space=space, trials=1, seeds=1, jobs=1)
    assert result.best.overrides == {"params.learning_rate": 0.25}


def test_the_setting_decides_whether_a_range_is_of_whole_numbers():
    Path("space.yaml").write_text(
        "params:\n  gamma: {low: 0, high: 1}\n  epochs: {low: 1, high: 1e2, log: true}\n"
        "network.hidden: [[64, 64], [8]]\n"
    )
    space = load_space(read_space("space.yaml"), PPO, ())
    assert space["params.gamma"] == FloatDistribution(0, 1)
    assert space["params.epochs"] == IntDistribution(1, 100, log=True)
    assert as_overrides({"key": space["network.hidden"].choices[0]}) == {"key": [64, 64]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("params.gama: [0.9]", "Did you mean 'gamma'"),
        ("params.gamma: [0.9, 1.5]", "less than or equal to 1"),
        ("params.gamma: {low: 0.5, high: 2}", "less than or equal to 1"),
        ("params.gamma: {low: 0.9, high: 0.5}", "low should be less than high"),
        ("params.gamma: {low: 0, high: 1, log: true}", "low should be above 0"),
        ("params.gamma: {low: 0, hihg: 1}", "Did you mean 'high'"),
        ("params.gamma: 0.9", "a list of choices, or a range"),
        ("seed: [1, 2]", "Use --seeds"),
    ],
)
def test_a_mistake_in_the_space_is_named_with_its_line(line, message):
    Path("space.yaml").write_text(f"params.epochs: [1, 2]\n{line}\n")
    with pytest.raises(InputError, match=f"space.yaml, line 2: .*{message}"):
        load_space(read_space("space.yaml"), PPO, ())


def test_a_search_over_a_setting_without_effect_is_refused():
    with pytest.raises(InputError, match=r"target_kl.*no effect"):
        tune("ppo_cartpole", space={"params.target_kl": {"low": 0.02, "high": 0.05}}, out="out")
    assert not Path("out").exists()


def test_the_best_config_repeats_the_best_trial_whose_score_is_the_mean_over_seeds():
    lake = config("q_learning", "FrozenLake-v1", total_steps=3000, eval__every=1000)
    fixed = {"env.kwargs.map_name": "4x4", "seed": 5}
    result = tune(lake, fixed, trials=3, seeds=2, score="mean", jobs=1, out="50% of a?study")
    assert result.best.score == max(trial.score for trial in result.trials) > 0
    curves = [metric_rows(result.best.folder / f"seed-{seed}") for seed in (5, 6)]
    returns = [row["eval/return"] for rows in curves for row in rows if "eval/return" in row]
    assert result.best.score == pytest.approx(fmean(returns))
    repeat = rltrain.fit(shutil.move(result.best_config, "elsewhere.yaml"))
    assert same_arrays(weights(repeat.run_dir), weights(result.best.folder / "seed-5"))


def test_trials_that_fall_behind_are_cut_short_and_failures_stop_no_other():
    project = Project()
    space = {"env.kwargs.bonus": {"low": -30.0, "high": 100.0}}
    result = tune(project.config, space=space, trials=12, seeds=2, jobs=1)
    assert {trial.status for trial in result.trials} == {"completed", "pruned", "failed"}
    for trial in result.trials:
        assert (trial.status == "failed") == (trial.overrides["env.kwargs.bonus"] < 0)
        steps = sum(RunFolder(run).read_record()["steps"] for run in trial.folder.iterdir())
        assert (steps == 1200) == (trial.status == "completed")
        assert trial.status != "pruned" or trial.score < result.best.score


def test_a_stopped_study_continues_with_the_trial_that_it_was_in():
    project = Project()
    Path("space.yaml").write_text("params.learning_rate: {low: 0.1, high: 1}\n")
    command = ("tune", project.config, "--space", "space.yaml", "--seeds", 1, "--out", "out")
    with project.held(4, *command, "--jobs", 1) as running:
        running.send_signal(signal.SIGTERM)
        status, document = outcome(running)
    assert (status, document["trials"]) == (143, [])
    project.assert_no_trainer_is_left()
    begun = RunFolder("out/trial-0000/seed-0").read_record()["id"]

    document = cli_json(*command, "--trials", 3, "--jobs", 1)
    assert statuses(document, of="trials") == ["completed"] * 3
    assert RunFolder("out/trial-0000/seed-0").read_record()["id"] == begun
    assert len({trial["overrides"]["params.learning_rate"] for trial in document["trials"]}) == 3

    finished = fingerprint("out/trial-0002")
    assert f"trial {document['best']['number']}," in cli(*command, "--trials", 3).stdout
    assert "its total_steps is 600" in cli(*command, "total_steps=700", status=2).stderr
    assert fingerprint("out/trial-0002") == finished
    # The environment's module is beside the first config only.
    repeat = rltrain.fit(document["best_config"])
    assert same_arrays(weights(repeat.run_dir), weights(f"{document['best']['folder']}/seed-0"))


def test_a_damaged_study_is_named_and_left_alone():
    damaged = Path("out/study.db")
    damaged.parent.mkdir()
    damaged.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"Cannot open out/study\.db"):
        rltrain.tune("q_learning_taxi", out="out")
    assert damaged.read_bytes() == b"not a database" * 100
