"""What every registered algorithm must do. A new one is covered as soon as it is registered."""

import os
import subprocess
import sys

import probes
import pytest
from gauge import Gauge
from helpers import (
    WITH_PROBES,
    config,
    final_state,
    logged_steps,
    metric_rows,
    probe,
    same_arrays,
    stop_after,
    train,
    weights,
)
from pruning import without_unused

import rltrain
from rltrain.algorithms.registry import ALGORITHMS
from rltrain.algorithms.settings.continuous import ContinuousSettings

BUILT_IN = [name for name, entry in ALGORITHMS.items() if entry.built_in]
VARIANTS = {
    **{name: (name, {}) for name in BUILT_IN},
    "reinforce": ("reinforce", {"baseline": "value"}),
    "actor_critic_q": ("actor_critic", {"critic": "q"}),
    "ppo_kl": ("ppo", {"objective": "kl_penalty", "stop_kl": 0.05}),
    "sarsa_network": ("sarsa", {"table": False}),
    "pqn": ("q_learning", {"table": False}),
    "rainbow": (
        "dqn",
        {"double": True, "dueling": True, "n_step": 3, "prioritized": True, "quantiles": 5},
    ),
}
# Small and quick, for whichever algorithms have these settings.
QUICK = {
    "gamma": 0.9,
    "learning_starts": 64,
    "buffer_size": 500,
    "batch_size": 32,
    "train_every": 4,
    "gradient_steps": 2,
    "target_every": 16,
    "epochs": 2,
}
WITHOUT_NETWORK = ("random", "value_iteration", "monte_carlo", "sarsa", "q_learning")
WITH_NETWORKS = [name for name in VARIANTS if name not in WITHOUT_NETWORK]
NO_BOOTSTRAP = ("reinforce", "monte_carlo")


def is_continuous(variant):
    return issubclass(ALGORITHMS[VARIANTS[variant][0]].settings, ContinuousSettings)


def settings(variant, env, **overrides):
    name, params = VARIANTS[variant]
    fields = ALGORITHMS[name].settings.model_fields
    quick = {key: value for key, value in QUICK.items() if key in fields}
    if "rollout_steps" in fields and variant not in ("sarsa", "q_learning"):
        quick["rollout_steps"] = 8
    if is_continuous(variant):
        quick["tau"] = 0.1
    base = {"params": quick | params, "network__hidden": [16], "env__num_envs": 4}
    return without_unused(config(name, env, **base | overrides))


def twin_task(variant):
    return "Pendulum-v1" if is_continuous(variant) else "FrozenLake-v1"


def learn_probe(variant, env, steps=3000, **overrides):
    """Every probe has the same spaces and settings, so they share their compiled programs."""
    if isinstance(env, str):
        env = probe("Table", kind=env, continuous=is_continuous(variant))
    fields = ALGORITHMS[VARIANTS[variant][0]].settings.model_fields
    rate = 0.3 if variant in ("sarsa", "q_learning") else 0.02
    for name in ("learning_rate", "critic_learning_rate"):
        if name in fields and variant != "monte_carlo":
            overrides[f"params__{name}"] = {"start": rate, "end": 0}
    if variant == "actor_critic_q":
        # With no baseline, scaled-up rewards commit it to whichever action it tries first.
        overrides["env__normalize_reward"] = False
    if variant == "td3":
        # The reward is flat but for one step, so an actor that outruns its critic stays saturated.
        overrides |= {"params__policy_delay": 16, "params__action_noise": 0.5}
    if "temperature" in fields:
        overrides["params__temperature"] = 0.001
    return rltrain.load(rltrain.fit(settings(variant, env, total_steps=steps, **overrides)).run_dir)


every_variant = pytest.mark.parametrize("variant", VARIANTS)
learners = pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "random"])


def arm_tripwire(progress):
    """Not before training begins, since the probe takes steps too."""
    if progress.steps == 0:
        probes.Tripwire.steps_left = 291


@every_variant
@pytest.mark.parametrize("kind", ["compiled", "hosted"])
def test_a_stopped_run_resumes_as_if_unbroken(variant, kind):
    run = settings(variant, twin_task(variant), total_steps=800, env__normalize_reward=True)
    # Value iteration needs the bare environment, so it stops between two rollouts.
    mid_rollout = kind == "hosted" and variant != "value_iteration"
    if kind == "hosted":
        run["env"] |= {"compiled": False, "wrappers": ["probes:Tripwire"] * mid_rollout}
    unbroken = rltrain.fit(run)

    if mid_rollout:
        with pytest.raises(rltrain.Interrupted) as interruption:
            rltrain.fit(run, callback=arm_tripwire)
        stopped = interruption.value.result
    else:
        stopped = rltrain.fit(run, callback=stop_after(360))
    assert (stopped.status, stopped.environment) == ("interrupted", kind)
    assert 0 < stopped.steps < 800
    saved = final_state(stopped.run_dir)
    # Stopping again before the first step shows that all the state came back.
    rltrain.resume(stopped.run_dir, callback=stop_after(0))
    assert same_arrays(final_state(stopped.run_dir), saved)

    resumed = rltrain.resume(stopped.run_dir)
    assert resumed.status == "completed"
    assert len(rltrain.evaluate(rltrain.load(resumed.run_dir), episodes=2).returns) == 2
    if variant != "a3c":
        assert same_arrays(final_state(resumed.run_dir), final_state(unbroken.run_dir))
        assert (resumed.steps, resumed.updates) == (unbroken.steps, unbroken.updates)
        assert resumed.final_return == pytest.approx(unbroken.final_return)
        assert logged_steps(resumed.run_dir) == logged_steps(unbroken.run_dir)


@learners
def test_it_learns_the_probes(variant):
    assert learn_probe(variant, "constant").value(0) == pytest.approx(1, abs=0.1)
    by_observation = learn_probe(variant, "by_observation")
    assert [by_observation.value(0), by_observation.value(1)] == pytest.approx([1, -1], abs=0.1)
    delayed = learn_probe(variant, "delayed")
    assert [delayed.value(0), delayed.value(1)] == pytest.approx([0.9, 1], abs=0.05)
    for kind in ("by_action", "by_both"):
        assert rltrain.evaluate(learn_probe(variant, kind), episodes=20).mean == 1


@pytest.mark.parametrize("variant", WITH_NETWORKS)
def test_units_do_not_matter(variant):
    """Powers of two round nothing, so whole runs agree, down to the values that they report."""
    readings = [[-1 / 8, 0, 3], [1 / 8, 0.5, 3]]

    def values(**units):
        env = {"id": "gauge:Gauge", "kwargs": {"continuous": is_continuous(variant), **units}}
        one_worker = {"params__workers": 1} if variant == "a3c" else {}
        run = settings(variant, env, total_steps=256, network__xla=False, **one_worker)
        policy, gauge = rltrain.load(rltrain.fit(run).run_dir), Gauge(**units)
        return [policy.value(gauge.in_units(reading)) / gauge.pay for reading in readings]

    tiny = values(scale=2**-20, pay=2**14)
    assert tiny[0] != tiny[1]
    assert values(scale=2**20, shift=2**20, pay=2**-14) == pytest.approx(tiny, rel=1e-3)


@learners
def test_a_time_limit_is_bootstrapped_through(variant):
    value = learn_probe(variant, "endless", steps=12_000, env__max_episode_steps=5).value(0)
    if variant in NO_BOOTSTRAP:
        assert 1 < value < 4.1  # at most the five rewards that it saw
    else:
        assert value == pytest.approx(10, abs=0.5)


@learners
def test_termination_wins_over_a_time_limit_on_the_same_step(variant):
    assert learn_probe(variant, "constant", env__max_episode_steps=1).value(0) == pytest.approx(
        1, abs=0.1
    )


@learners
def test_a_minibatch_of_one_constant_step_gives_finite_updates(variant):
    fields = ALGORITHMS[VARIANTS[variant][0]].settings.model_fields
    ones = {f"params__{key}": 1 for key in ("batch_size", "rollout_steps") if key in fields}
    env = probe("Table", kind="constant", continuous=is_continuous(variant))
    scaled = {"env__num_envs": 1, "env__normalize_reward": True, "network__xla": False}
    result = rltrain.fit(settings(variant, env, total_steps=100, **ones, **scaled))
    assert result.status == "completed"  # a non-finite loss or weight would have failed it
    assert result.updates > 0


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_the_seed_alone_decides_the_weights(name):
    plain = weights(train(name, "CartPole-v1", total_steps=3000).run_dir)
    busy = train(
        name, "CartPole-v1", total_steps=3000, eval__every=300, checkpoint__every=200, log__every=70
    )
    assert sum("eval/return" in row for row in metric_rows(busy.run_dir)) >= 3
    assert same_arrays(weights(busy.run_dir), plain)
    assert not same_arrays(
        weights(train(name, "CartPole-v1", total_steps=3000, seed=1).run_dir), plain
    )


@pytest.mark.parametrize(
    ("name", "env", "overrides"),
    [
        ("ppo", "LunarLander-v3", {"params__rollout_steps": 50}),
        ("dqn", "LunarLander-v3", {"params__learning_starts": 200}),
        ("ppo", "Hopper-v5", {"params__rollout_steps": 50, "env__workers": 2}),
        (
            "sac",
            "Hopper-v5",
            {"params__train_every": 8, "params__learning_starts": 200, "env__workers": 2},
        ),
    ],
)
def test_resuming_is_exact_in_physics_simulators(name, env, overrides):
    scaling = {"env__normalize_obs": True, "env__normalize_reward": True}
    run = config(
        name, env, total_steps=1200, env__num_envs=4, network__hidden=[16], **scaling, **overrides
    )
    stopped = rltrain.fit(run, callback=stop_after(600))
    assert stopped.steps < 1200
    rltrain.resume(stopped.run_dir)
    unbroken = rltrain.fit(run, {"env.workers": 0})
    assert same_arrays(final_state(stopped.run_dir), final_state(unbroken.run_dir))


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_resuming_is_exact_with_images_and_two_threads(name):
    run = settings(name, probe("Strict", observations="channels_last"), total_steps=160, threads=2)
    run["env"]["frame_stack"], run["network"]["cnn"] = 2, "small"
    script = f"""
import rltrain
rltrain.fit({run!r}, out="unbroken")
rltrain.fit({run!r}, out="run", callback=lambda progress: progress.steps < 90)
assert rltrain.resume("run").steps == 160
"""
    # A process takes its thread count once, and this one has.
    subprocess.run([sys.executable, "-c", script], env=os.environ | WITH_PROBES, check=True)
    assert rltrain.load("run").config.threads == 2
    assert same_arrays(final_state("run"), final_state("unbroken"))
