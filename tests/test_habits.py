"""What works in a plain Gymnasium loop works here, and gets the score that the loop would give."""

import random
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import yaml
from helpers import WITH_PROBES, cli, config, metric_rows, same_arrays, stop_after, weights

import rltrain
from rltrain import InputError
from rltrain.planning.plan import plan_run


def habitual(name, **kwargs):
    return {"id": f"habitual:{name}", "kwargs": kwargs}


def quiz(env, **overrides):
    settings = {"total_steps": 2000, "log__every": 500, "env__compiled": False}
    return config("q_learning", env, **settings | overrides)


def trained(env, **overrides):
    return weights(rltrain.fit(quiz(env, **overrides)).run_dir)


def resumed(env, **overrides):
    stopped = rltrain.fit(quiz(env, **overrides), callback=stop_after(1000))
    assert stopped.status == "interrupted"
    return weights(rltrain.resume(stopped.run_dir).run_dir)


def open_copies(env):
    from rltrain.envs.copies import Recipe
    from rltrain.envs.replaying import open_resumable
    from rltrain.envs.seeds import training_seeds

    plan = plan_run({"algorithm": "random", "env": env})
    recipe = Recipe.of(plan.config.env, plan.scope, plan.task).for_training()
    return closing(open_resumable(recipe, training_seeds(0, 2)))


def play(pool, steps):
    """The observations, and the finished episodes' returns."""
    taken = [pool.step(np.zeros(2, np.int64), None, None) for _ in range(steps)]
    returns = [episode.total_reward for step in taken for episode in step.finished]
    return [step.observation[0].tolist() for step in taken], returns


@pytest.mark.parametrize("seed_is", ["ignored", "a rewind", "a number"])
def test_a_cursor_moves_on_in_training_and_in_each_evaluation(seed_is):
    run = quiz(habitual("Days", seed_is=seed_is), env__num_envs=1, eval={"every": 1000})
    result = rltrain.fit(run, {"log.every": 1000})
    rows = metric_rows(result.run_dir)
    assert [row["train/return"] for row in rows] == [49.5, 49.5]
    assert rows[0]["eval/return"] == rows[1]["eval/return"]
    assert rltrain.evaluate(rltrain.load(result.run_dir)).returns == list(range(100))


def test_there_may_be_more_copies_than_scenarios():
    assert trained(habitual("Days", seed_is="a number"), env__num_envs=1, seed=50)["steps"] == 2000


def test_an_older_run_keeps_a_seed_for_each_episode():
    with open_copies(habitual("Days", seed_is="a rewind") | {"seeding": "episode"}) as pool:
        pool.begin()
        assert play(pool, 30)[1] == [0] * 6


@pytest.mark.parametrize(
    "env",
    [
        habitual("Days", seed_is="a rewind"),
        habitual("OwnGenerator"),
        habitual("OwnGenerator", always=True),
        habitual("HiddenGenerator"),
    ],
    ids=str,
)
def test_resuming_is_exact(env, caplog):
    assert same_arrays(resumed(env), trained(env))
    assert "unbroken" not in caplog.text


def test_a_past_that_is_too_long_to_keep_is_owned_up_to(monkeypatch, caplog):
    monkeypatch.setattr("rltrain.envs.replaying.MAX_REPLAYED_STEPS", 20)
    resumed(habitual("OwnGenerator"))
    assert "unbroken" not in caplog.text
    resumed(habitual("HiddenGenerator"))
    assert "not bit for bit" in caplog.text


def test_a_used_walker_is_restored_as_a_used_one(caplog):
    def walk(pool, steps):
        actions = np.random.default_rng(steps).uniform(-1, 1, (steps, 2, 4)).astype(np.float32)
        return [pool.step(action, None, None).observation[0] for action in actions]

    env = {"id": "BipedalWalker-v3", "max_episode_steps": 60}
    with open_copies(env) as unbroken, open_copies(env) as restored:
        unbroken.begin()
        walk(unbroken, 181)
        assert not restored.restore(unbroken.snapshot()).any()
        assert np.array_equal(walk(restored, 120), walk(unbroken, 120))
    assert not caplog.text


def test_global_generators_give_one_run_and_are_left_as_found():
    env = habitual("Global")
    np.random.normal()  # which leaves a spare one
    before = random.getstate(), repr(np.random.get_state())
    first = trained(env)
    assert (random.getstate(), repr(np.random.get_state())) == before
    random.random(), np.random.random()
    assert same_arrays(resumed(env, env__workers=1, eval={"every": 300}), first)
    assert not same_arrays(trained(env, seed=1), first)


def test_noise_from_a_fixed_global_seed_is_the_loops():
    with open_copies(habitual("FixedNoise")) as pool:
        pool.begin()
        assert play(pool, 10)[1] == [pytest.approx(np.random.RandomState(7).randn(10).sum())] * 2


def test_a_rare_global_draw_is_found_in_the_code():
    plan = plan_run({"algorithm": "random", "env": habitual("RarelyGlobal")})
    assert plan.task.habits.draws_globally


def test_copies_that_share_a_simulator_get_a_process_each():
    result = rltrain.fit(quiz(habitual("Shared"), env__num_envs=2, eval={"every": 2000}))
    assert result.best_return == 10
    assert same_arrays(weights(result.run_dir), trained(habitual("Quiz"), env__num_envs=2))


def test_sharing_is_noticed_where_nothing_repeats():
    found = plan_run({"algorithm": "random", "env": habitual("SharedAndUnseeded")}).task.habits
    assert (found.repeats, found.instances) == (False, "one_per_process")


def test_a_sole_instance_takes_turns_with_no_effect_on_the_run():
    env = habitual("Licensed")
    assert plan_run({"algorithm": "ppo", "env": env}).config.env.num_envs == 1
    env["instances"] = "one"  # which spares finding it again
    stopped = rltrain.fit(quiz(env, eval={"every": 333}), callback=stop_after(1000))
    result = rltrain.resume(stopped.run_dir)
    assert result.best_return == rltrain.evaluate(rltrain.load(result.run_dir), 3).mean == 10
    assert same_arrays(weights(result.run_dir), trained(habitual("Quiz"), env__num_envs=1))
    with pytest.raises(InputError, match="Only one instance"):
        plan_run(quiz(env, env__num_envs=2))


def test_a_sole_instance_keeps_its_cursor_across_evaluations():
    env = habitual("NeverClosing") | {"instances": "one"}
    rows = metric_rows(rltrain.fit(quiz(env, total_steps=1000, eval={"every": 500})).run_dir)
    assert [(row["train/return"], row["eval/return"]) for row in rows] == [(24.5, 4.5), (74.5, 4.5)]


def test_a_sole_instance_makes_room_for_following_a_long_episode():
    env = {"id": "troubled:Troubled-v0", "kwargs": {"length": 10_100}, "instances": "one"}
    run = config("monte_carlo", env, total_steps=10, eval={"every": 10, "episodes": 1})
    [row] = metric_rows(rltrain.fit(run).run_dir)
    assert row["train/return"] == row["eval/return"] == 10_100


@pytest.mark.parametrize("source", ["method", "observation"])
def test_masks_are_found(source):
    env = habitual("Masked", source=source) | {"action_mask": True}
    env["wrappers"] = ["RecordEpisodeStatistics"]
    result = rltrain.fit(config("random", env, total_steps=100, eval={"every": 100}))
    assert result.best_return == 0


def test_orders_are_repeated_in_their_places():
    from rltrain.envs.orders import Order

    with open_copies(habitual("Levelled")) as unbroken:
        assert unbroken.give(Order("harder")) == [2, 2]
        unbroken.begin()
        play(unbroken, 13)
        unbroken.give(Order("level", [1], assigns=True))
        play(unbroken, 11)
        unbroken.give(Order("harder"))
        play(unbroken, 3)
        unbroken.give(Order("harder"))
        with open_copies(habitual("Levelled") | {"workers": 1}) as restored:
            assert not restored.restore(unbroken.snapshot()).any()
            assert play(restored, 20) == play(unbroken, 20)
            assert restored.give(Order("harder")) == [4, 4]


def test_well_behaved_environments_are_played_side_by_side():
    plain = plan_run({"algorithm": "random", "env": "CartPole-v1"}).task.habits
    wrapped = {"id": "Taxi-v4", "wrappers": ["RecordEpisodeStatistics"]}
    for env in (wrapped, habitual("Quiz"), habitual("OwnGenerator")):
        found = plan_run({"algorithm": "random", "env": env}).task.habits
        assert replace(found, seeds_every_reset=True) == plain


def test_check_leads_with_its_verdict_and_hides_the_command_line(tmp_path):
    source = tmp_path / "quiz.yaml"
    source.write_text(yaml.safe_dump(quiz(habitual("Parsing"), env__workers=1)))
    text = cli("check", source, "seed=3", env=WITH_PROBES).stdout
    assert text.startswith("# q_learning can train on habitual:Parsing.\n# found: Only a copy's")
    assert yaml.safe_load(text)["seed"] == 3
    cli("fit", source, "total_steps=10", env=WITH_PROBES)
