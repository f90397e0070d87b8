"""Hindsight replay: against a naive reference, across a resume, and on bit flipping."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
from goal_probes import CRASH, NEAR, Bare
from helpers import REPOSITORY, build, config, final_state, same_arrays

import rltrain
from rltrain import goals
from rltrain.config.claims import Claims
from rltrain.config.roles import as_it_began
from rltrain.envs import plain_data, relabelling
from rltrain.envs.goals import ACHIEVED, DESIRED, GoalRules, Rule
from rltrain.errors import InputError
from rltrain.planning.plan import plan_run
from rltrain.rl.random import Random

GAMMA, N_STEP = 0.5, 3
NAMED = {"compute_reward": "goal_probes:pay", "compute_terminated": "goal_probes:arrived"}
SMALL = {
    "env__num_envs": 2,
    "network__hidden": [8],
    "params__gamma": GAMMA,
    "params__n_step": N_STEP,
    "params__batch_size": 8,
    "params__train_every": 8,
    "params__gradient_steps": 1,
    "params__learning_starts": 40,
    "params__buffer_size": 120,
}


def env(name, **more):
    return {"id": f"goal_probes:{name}", **more}


def naive_sample(steps, goal):
    """The reward, the discount and the next place, under the real goal or a later place."""
    reward = 0.0
    for taken, (place, _, price, crashed) in enumerate(steps[:N_STEP], 1):
        reward += GAMMA ** (taken - 1) * (-abs(place - goal) * price + CRASH * crashed)
        if crashed or abs(place - goal) < NEAR:
            return reward, 0.0, place
    return reward, GAMMA**taken, place


def collected(source, steps=400, **overrides):
    """An agent that has stored this many steps, and learned nothing."""
    Bare.history.clear()
    settings = SMALL | {"params__learning_starts": 10**6, "network__xla": False} | overrides
    agent, runner = build("dqn", source, **settings)
    with closing(runner):
        runner.advance(steps, lambda: False)
    return agent


def replayed(agent, count=2000):
    """For each draw: its episode's steps, its start, its goal, and what `naive_sample` gives."""
    sample = agent.replay.read(agent.replay.choose(count, Random(0)), N_STEP, GAMMA, lambda r: r)
    now, after = (
        {name: np.reshape(values, (count, -1)) for name, values in observation.items()}
        for observation in (sample.observation, sample.next_observation)
    )
    assert (np.hstack([now[DESIRED], after[DESIRED]]) == now[DESIRED][:, :1]).all()
    outcomes = np.column_stack([sample.reward, sample.discount, after[ACHIEVED][:, -1]])
    starts, aims = now[ACHIEVED][:, -1].tolist(), now[DESIRED][:, 0].tolist()
    return [(*Bare.history[s], g, o) for s, g, o in zip(starts, aims, outcomes, strict=True)]


@pytest.mark.parametrize(
    ("source", "overrides"),
    [
        (env("Jumper"), {"params__prioritized": True, "network__xla": True}),
        (env("BatchJumper", frame_stack=3), {}),
        (env("Bare", **NAMED), {"params__buffer_size": 2}),
        (env("jumpers"), {}),
        (env("jumpers_that_spend_a_step_on_resets"), {}),
    ],
    ids=["prioritized", "batched and stacked", "named, in a tiny replay", "vector", "gaps"],
)
def test_every_sample_equals_the_naive_reference(source, overrides):
    agent = collected(source, **overrides)
    draws, distances = replayed(agent), []
    # A vector environment may be some steps ahead of the replay.
    stored = set(agent.replay.frames[ACHIEVED].numpy().ravel().tolist())
    for steps, start, goal, outcome in draws:
        if goal != steps[start][1]:
            distances.append([step[0] for step in steps[start:]].index(goal))
        later = [step for step in steps[start:] if step[0] in stored]
        assert outcome == pytest.approx(naive_sample(later, goal), abs=1e-5)
    # Four in five, but for the episodes that are still going on.
    assert 0.5 < len(distances) / len(draws) < 0.83
    assert {0, 1, 2} <= set(distances)


def test_an_episode_that_never_ends_is_relabelled_in_pieces(monkeypatch):
    monkeypatch.setattr(relabelling, "LONGEST_PIECE", 70)
    source = env("Hopeless", kwargs={"length": 0, "crashes": 0})
    scaled = {"env__normalize_obs": True, "env__normalize_reward": True}
    agent = collected(source, 200, params__buffer_size=300, **scaled)
    relabelled = {start for _, start, goal, _ in replayed(agent) if goal != 2}
    assert relabelled == set(range(70))
    # The real goal and the real reward never vary, so they could give the normalisers no scale.
    read = agent.inputs.moments[DESIRED].standardize(np.float32([[0.2], [0.8]]))
    assert -3 < read[0, 0] < read[1, 0] < 3
    assert 0.5 < agent.reward_scale(np.float32(1000)) < 9


def test_without_compute_terminated_arrivals_end_once_real_ones_have():
    rule = Rule("compute_reward", partial(goals.sparse, distance=0.5), batched=True)
    relabel = relabelling.Relabeller(GoalRules("float32", rule, None), goals=50, n_step=1)

    def arrivals_end(goal, terminated):
        """In an episode that walks from 1 to 3."""
        steps = [
            relabelling.Moment(
                [x], [goal], False, -(x != goal), x == 3 and terminated, False, x, {}
            )
            for x in (1, 2, 3)
        ]
        first = relabel(steps, None, np.random.default_rng(0))[0]
        arrives, ends = first[:, relabelling.AHEAD] == 1, first[:, relabelling.TERMINATED]
        assert not ends[~arrives].any()
        return set(ends[arrives])

    assert arrivals_end(goal=9, terminated=True) == {0}, "a failure tells nothing"
    assert arrivals_end(goal=3, terminated=True) == {1}
    assert arrivals_end(goal=9, terminated=False) == {1}
    assert arrivals_end(goal=2, terminated=False) == {0}, "one went on after its goal"


@pytest.mark.parametrize("algorithm", ["dqn", "td3"])
def test_a_resume_in_mid_episode_is_exact_and_workers_change_nothing(algorithm):
    source, more = env("Jumper"), {"params__prioritized": True}
    if algorithm == "td3":
        source, more = (
            env("Bare", kwargs={"continuous": True}, compute_reward="goal_probes:pay"),
            {},
        )
    run = config(algorithm, source, total_steps=240, env__normalize_obs=True, **SMALL, **more)
    unbroken = rltrain.fit(run, {"env.workers": 2 if algorithm == "dqn" else 0})

    countdown = [3]

    def interrupt_soon(progress):
        if progress.steps >= 100 and countdown:
            Bare.steps_left = countdown.pop()

    with pytest.raises(rltrain.Interrupted) as interruption:
        rltrain.fit(run, {"env.workers": 0}, callback=interrupt_soon)
    stopped = interruption.value.result
    assert stopped.steps % 8 and stopped.steps < 240
    rltrain.resume(stopped.run_dir)
    state = final_state(stopped.run_dir)
    assert any(name.endswith("labels") and array.any() for name, array in state.items())
    assert same_arrays(state, final_state(unbroken.run_dir))


def test_bit_flipping_is_solved_with_hindsight_and_not_without():
    def successes(hindsight):
        source = "benchmarks.bit_flipping:BitFlipping-v0"
        run = config("dqn", source, total_steps=12_000, params__hindsight=hindsight)
        policy = rltrain.load(rltrain.fit(run, import_paths=[REPOSITORY]).run_dir)
        return np.mean(np.array(rltrain.evaluate(policy, episodes=50).returns) > -15)

    assert successes("auto") >= 0.9
    assert successes(0) <= 0.1


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (env("Bare"), "no compute_reward. Name one in env.compute_reward"),
        (
            env("Jumper", wrappers=["goal_probes:Doubled"]),
            "a step paid -.* give it a compute_reward",
        ),
        (env("NeedsItsSimulator"), "raised AttributeError.* None for any other object"),
    ],
)
def test_hindsight_that_would_be_wrong_is_off_or_refused(source, why):
    plan = plan_run(config("dqn", source))
    assert plan.settings.hindsight == 0
    with pytest.raises(InputError, match=why) as refusal:
        plan_run(config("dqn", source, params__hindsight=4))
    assert str(refusal.value).replace("params.hindsight:", "Hindsight replay is off:") in (
        plan.notices()
    )


def test_a_wrong_reward_is_noticed_in_any_units():
    for unit in (1e-6, 1e6):
        real = relabelling.Moment(*[None] * 8)._replace(
            reward=np.array([unit, 0]), goal_moved=False
        )
        assert not relabelling.unexplained(real, np.array([1, 1e-6]) * unit).any()
        assert relabelling.unexplained(real, np.array([2, 0]) * unit).tolist() == [-unit, 0]


def test_auto_follows_the_environment_and_an_older_run_keeps_none():
    source = env("Jumper", wrappers=["goal_probes:DoubledWithRule"], kwargs={"continuous": True})
    plan = plan_run(config("sac", source))
    assert plan.config.params["hindsight"] == 4
    assert as_it_began({"params": {}}, type(plan.settings))["params"]["hindsight"] == 0
    assert plan_run(config("sac", "Pendulum-v1")).settings.hindsight == 0
    with pytest.raises(InputError, match="no `achieved_goal`"):
        plan_run(config("sac", "Pendulum-v1", params__hindsight=2))
    with pytest.raises(InputError, match="no effect without hindsight replay"):
        plan_run(config("ppo", env("Bare", **NAMED)))


def test_a_named_function_is_checked_and_counts_as_code():
    def named(**kwargs):
        return config(
            "dqn", env("Bare", compute_reward={"id": "goal_probes:pay", "kwargs": kwargs})
        )

    with pytest.raises(InputError, match="Did you mean 'scale'"):
        plan_run(named(scales=1))
    with pytest.raises(InputError, match="a step paid"):
        plan_run(named(scale=2))
    assert set(NAMED.values()) <= Claims.of({"env": env("Bare", **NAMED)}).ids


def test_an_infos_data_comes_back_from_a_save_as_it_was():
    info = {
        3: (1, "a", None, [True]),
        "empty": np.zeros((0, 2), np.int8),
        "numbers": [np.float32(0.1), np.array(2), float("inf")],
    }
    kept = plain_data.plain_copy(info | {"simulator": Bare()})
    assert repr(plain_data.from_array(plain_data.to_array(kept))) == repr(
        info | {"simulator": None}
    )
