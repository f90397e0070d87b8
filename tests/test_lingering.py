"""State that moves late or seldom, objects on loan, and flags that show only on success."""

import shutil
from contextlib import closing

import gymnasium as gym
import lingering
import numpy as np
import pytest
from helpers import config, metric_rows, stop_after

import rltrain
from rltrain.planning.plan import plan_run


def named(name, **kwargs):
    return {"id": f"lingering:{name}", "kwargs": kwargs}


def habits(env):
    return plan_run({"algorithm": "random", "env": env}).task.habits


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr("rltrain.envs.random_play._SECONDS_TO_END", 600, raising=False)


def test_late_changes_get_the_scores_of_a_plain_loop():
    result = rltrain.fit(config("random", named("Day"), total_steps=10))
    policy = rltrain.load(result.run_dir)
    for env in (named("MovesAtNight"), named("MovesAtNight", hours=2100), named("RewindsToo")):
        assert rltrain.evaluate(policy, 3, env=env).returns == [0, 1, 2]
    assert rltrain.evaluate(policy, 3, env=named("SharesASimulator")).returns == [24] * 3


def test_an_episode_of_a_thousand_steps_is_followed_to_its_end():
    assert not habits(named("Day", hours=1000)).plays_in_turn
    found = habits(named("MovesAtNight", hours=1000))
    assert found.ordered and found.remembers_steps


def test_a_simulator_too_slow_to_tell_is_evaluated_in_turn(monkeypatch):
    monkeypatch.setattr("rltrain.envs.random_play._SECONDS_TO_END", 0)
    assert habits(named("Day")).plays_in_turn
    assert habits(named("SharesASimulator")).instances == "one_per_process"
    stock = {"id": "Pendulum-v1", "wrappers": ["ClipAction"]}
    assert not habits(stock).plays_in_turn


@pytest.mark.parametrize("name", ["Promotes", "CountsSteps"])
def test_what_is_built_up_unseen_is_evaluated_in_turn_and_trained_as_ever(name):
    found = habits(named(name))
    assert (found.plays_in_turn, found.ordered, found.instances) == (True, False, "many")


class Hardens(rltrain.Callback):
    def on_evaluation(self, run, evaluation):
        run.call("harder")


def test_an_object_on_loan_is_not_put_through_its_past_again():
    env, resets = lingering.Uncopyable(), []

    class Counts(Hardens):
        def on_evaluation(self, run, evaluation):
            super().on_evaluation(run, evaluation)
            resets.append(len(env.seeds))

    run = config("random", env, total_steps=400, eval={"every": 100, "episodes": 2})
    rltrain.fit(run, callbacks=[Counts()])
    assert env.level == 4
    assert len(set(np.diff(resets))) == 1
    # Only evaluations seed it again.
    assert sum(seed is not None for seed in env.seeds[resets[0] :]) == 3


def test_a_strangers_run_may_call_nothing_on_its_environment(monkeypatch, tmp_path):
    class Calls(rltrain.Callback):
        def on_evaluation(self, run, evaluation):
            run.call("settle")

    run = config("random", named("Day"), total_steps=5000, eval={"every": 10, "episodes": 1})
    rltrain.fit(run, out="ours", callbacks=[Calls()], callback=stop_after(20))
    shutil.copytree("ours", "theirs")
    monkeypatch.setenv("RLTRAIN_DATA_DIR", str(tmp_path / "elsewhere"))
    with pytest.raises(rltrain.InputError, match=r"not trained here.*'settle'.*--import-path"):
        rltrain.resume("theirs")


def test_success_that_never_comes_scores_zero(caplog):
    judged = {"every": 10, "episodes": 2, "metric": "is_success"}
    result = rltrain.fit(config("random", named("Hopeless"), total_steps=20, eval=judged))
    assert result.best_score == metric_rows(result.run_dir)[-1]["eval/info/is_success"] == 0
    assert caplog.text.count("No evaluation episode has reported 'is_success'") == 1
    for metric, info in (("is_sucess", {}), ("is_success", {"success": False})):
        with pytest.raises(rltrain.InputError, match=f"no '{metric}'"):
            plan_run(
                config("random", named("Hopeless", info=info), eval=judged | {"metric": metric})
            )


def test_a_method_outranks_an_observed_mask_for_one_copy_and_for_many():
    from rltrain.envs.readings import mask_of
    from rltrain.envs.vectors import masks_of

    class Narrowed(lingering.Day):
        def action_masks(self):
            return [0, 1]

    assert mask_of(Narrowed(), {"action_mask": [1, 1]}, {}) == [0, 1]
    with closing(gym.vector.SyncVectorEnv([Narrowed])) as vector:
        assert list(masks_of(vector, {"action_mask": [[1, 1]]}, {})) == [[0, 1]]


def test_filming_does_not_probe_again(monkeypatch):
    from rltrain.envs import inspection

    probed, probe = [], inspection.probe
    monkeypatch.setattr(inspection, "probe", lambda recipe: probed.append(1) or probe(recipe))
    filmed = {"every": 100, "episodes": 1, "video": "gif"}
    result = rltrain.fit(config("random", named("Day", hours=3), total_steps=200, eval=filmed))
    assert (len(list(result.run_dir.glob("videos/*.gif"))), len(probed)) == (2, 1)
