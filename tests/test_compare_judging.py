"""Which runs `compare` holds against each other, and which it draws."""

from pathlib import Path

from test_compare import groups, svg_text, write_run

from rltrain.experiments.comparison import compare
from rltrain.experiments.comparison.files import save


def tables():
    found = compare("runs").by_environment()
    return {env: sorted(group.short_label for group in members) for env, members in found.items()}


def test_runs_are_ranked_together_if_they_are_judged_alike():
    write_run("plain")
    write_run("held-out", "eval.env.kwargs.year=2024")
    write_run("in-sample", "env.kwargs.year=2024")
    write_run("success", "eval.metric=is_success", final_score=0.25, reward_threshold=None)
    assert tables() == {
        "CartPole-v1": ["ppo"],
        "CartPole-v1 eval.metric=is_success": ["ppo"],
        "CartPole-v1 year=2024": ["env.kwargs.year=2024", "env.kwargs.year=null"],
    }
    assert [group["mean"] for group in groups() if group["metric"] == "is_success"] == [0.25]


def test_ways_of_observing_are_methods_on_one_environment():
    write_run("plain")
    write_run("stacked", "env.frame_stack=4")
    write_run("timed", "env.wrappers=[{id: TimeAwareObservation}]")
    write_run("own", "env.wrappers=[{id: 'my:Blur'}]", observation_wrappers=["my:Blur"])
    write_run("bonus", "env.wrappers=[{id: 'my:Bonus'}]")
    write_run("tested", "eval.env.wrappers=[{id: 'my:Blur'}]", observation_wrappers=["my:Blur"])
    assert {env: len(labels) for env, labels in tables().items()} == {
        "CartPole-v1": 4,
        "CartPole-v1 wrappers=[my:Blur]": 1,
        "CartPole-v1 wrappers=[my:Bonus]": 1,
    }


def test_interrupted_runs_are_drawn_and_not_scored():
    write_run("stopped", returns=(1.0, 2.0), status="interrupted")
    save(compare("runs"), plot="curves.svg", metric="train/return")
    assert "ppo, 1 unfinished (dotted)" in svg_text(Path("curves.svg").read_text())
    assert groups()[0]["mean"] is None
