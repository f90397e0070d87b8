"""With no time limit, only an episode that never ends is cut."""

from helpers import metric_rows, train

import rltrain


def lasting(length):
    return {"id": "troubled:Troubled-v0", "kwargs": {"length": length}}


def test_a_long_episode_gets_its_whole_return_unless_a_cap_was_asked_for():
    eval_once = {"every": 10, "episodes": 2}
    result = train("q_learning", lasting(17_520), total_steps=10, eval=eval_once)
    assert result.best_return == 17_520
    policy = rltrain.load(result.run_dir)
    whole = rltrain.evaluate(policy, 1)
    assert (whole.returns, whole.capped) == ([17_520], 0)
    cut = rltrain.evaluate(policy, 1, overrides={"env.episode_cap": 10_000})
    assert (cut.returns, cut.capped) == ([10_000], 1)
    endless = rltrain.evaluate(policy, 2, overrides={"env.kwargs.length": -1})
    assert (endless.returns, endless.capped) == ([10_000] * 2, 2)


def test_a_whole_episode_method_learns_from_the_whole_episode(caplog):
    result = train("monte_carlo", lasting(10_500) | {"num_envs": 1}, total_steps=10)
    assert [row["train/return"] for row in metric_rows(result.run_dir)] == [10_500]
    assert "was cut" not in caplog.text
    train("monte_carlo", lasting(10_500) | {"num_envs": 1, "episode_cap": 9}, total_steps=10)
    assert "was cut at 9 steps" in caplog.text
