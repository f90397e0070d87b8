"""Any space, and environments as people really write them."""

import os
import sys

import numpy as np
import probes
import pytest
from helpers import config, final_state, metric_rows, probe, same_arrays, train, weights

import rltrain
from rltrain import InputError
from rltrain.algorithms.registry import ALGORITHMS
from rltrain.envs.making import make_env
from rltrain.planning.plan import plan_run

POLICY_GRADIENT = ["reinforce", "actor_critic", "a2c", "a3c", "trpo", "ppo"]
TABLES = ["monte_carlo", "sarsa", "q_learning"]


def train_strictly(name, env_settings=None, network=None, params=None, **kwargs):
    """The environment itself checks every action and the thread of every call."""
    fields = ALGORITHMS[name].settings.model_fields
    quick = {
        "learning_starts": 40,
        "rollout_steps": 10,
        "batch_size": 10,
        "train_every": 10,
        "buffer_size": 200,
    }
    result = train(
        name,
        probe("Strict", **kwargs) | {"num_envs": 2} | (env_settings or {}),
        total_steps=120,
        eval={"every": 60, "episodes": 3},
        # Plain graphs are ready sooner; the contract suite covers XLA.
        network={"hidden": [8], "xla": False} | (network or {}),
        params={key: value for key, value in quick.items() if key in fields} | (params or {}),
    )
    assert result.updates > 0 or name == "random"
    policy = rltrain.load(result.run_dir)
    env = probes.Strict(**kwargs)
    if "frame_stack" not in (env_settings or {}):
        observation, info = env.reset(seed=1)
        for stochastic in (False, True):
            action = policy.act(observation, stochastic, mask=info.get("action_mask"))
            observation, *_, info = env.step(action)
    return result


@pytest.mark.parametrize("name", ["random", "dqn", *POLICY_GRADIENT, *TABLES])
def test_offsets_and_masks_are_honoured(name):
    train_strictly(
        name, {"action_mask": True}, observations="offset", actions="offset", masked=True
    )


def test_sarsas_first_step_reads_no_row_outside_the_table():
    train_strictly("sarsa", observations="from_one")


def test_an_offset_observation_has_its_own_row():
    policy = rltrain.load(train_strictly("q_learning", observations="offset").run_dir)
    rows = policy.agent.table.values.numpy()
    assert [policy.value(observation) for observation in (-1, 0, 1)] == rows.max(axis=1).tolist()
    with pytest.raises(InputError, match="outside its space"):
        policy.act(2)


@pytest.mark.parametrize("name", ["random", "ppo", "trpo", "sac", "td3"])
def test_box_actions_stay_within_uneven_float64_bounds(name):
    train_strictly(
        name,
        {"normalize_obs": True},
        params={} if name == "random" else {"max_grad_norm": 1},
        observations="everything",
        actions="bounded",
    )


def test_the_replay_holds_one_scale_of_actions():
    actions = final_state(train_strictly("td3", actions="bounded").run_dir)["agent/replay/action"]
    assert 0.9 < np.abs(actions).max() <= 1


@pytest.mark.parametrize("name", POLICY_GRADIENT)
@pytest.mark.parametrize("actions", ["dials", "switches", "unbounded"])
def test_policy_gradient_methods_take_any_actions(name, actions):
    masked = actions == "dials"
    params = {"critic": "q"} if name == "actor_critic" else {}
    train_strictly(name, {"action_mask": masked}, params=params, actions=actions, masked=masked)


@pytest.mark.parametrize(
    ("name", "observations", "actions", "stack"),
    [
        ("dqn", "everything", "offset", 3),
        ("sarsa", "everything", "offset", 1),
        ("ppo", "channels_last", "offset", 1),
        ("ppo", "channels_first", "offset", 2),
        ("reinforce", "camera", "offset", 1),
        ("dqn", "channels_last", "offset", 2),
        ("sac", "camera", "bounded", 1),
    ],
)
def test_nested_and_image_observations_train(name, observations, actions, stack):
    env = {"frame_stack": stack} if stack > 1 else {}
    train_strictly(name, env, {"xla": "auto"}, observations=observations, actions=actions)


def test_sloppy_types_are_accepted():
    result = train_strictly("ppo", sloppy=True)
    assert result.final_return == 5


@pytest.mark.parametrize("name", ["dqn", "q_learning", "sarsa"])
def test_a_masked_action_is_never_bootstrapped_from(name):
    # A linear Q cannot help rating the masked action 10 in state 1, where it is never tried.
    params = {"learning_rate": {"start": 0.1, "end": 0}, "epsilon": 1}
    network = {"hidden": [], "init": "he"}
    result = train(
        name,
        probe("Forbidden") | {"action_mask": True, "normalize_obs": False},
        total_steps=20_000,
        network=network,
        params=params,
    )
    policy = rltrain.load(result.run_dir)
    assert policy.value([1.0], mask=[1, 1]) > 5
    assert policy.value([0.0], mask=[1, 0]) == pytest.approx(0, abs=0.2)


def test_workers_are_fresh_processes_without_tensorflow_and_change_nothing():
    env = probe("Counter") | {"num_envs": 3, "log_info": ["pid", "has_tensorflow"]}
    alone, shared = (train("ppo", env, total_steps=700, env__workers=n) for n in (0, 2))
    here, there = (metric_rows(run.run_dir)[-1] for run in (alone, shared))
    assert (here["train/info/has_tensorflow"], there["train/info/has_tensorflow"]) == (1, 0)
    assert here["train/info/pid"] == os.getpid() != there["train/info/pid"]
    assert same_arrays(weights(alone.run_dir), weights(shared.run_dir))


@pytest.mark.parametrize(("name", "cnn"), [("ppo", "nature"), ("dqn", "small")])
def test_atari_gets_standard_preprocessing(name, cnn):
    params = {"batch_size": 16} | (
        {"rollout_steps": 16} if name == "ppo" else {"learning_starts": 8, "buffer_size": 200}
    )
    env = {"id": "ALE/Pong-v5", "num_envs": 1, "max_episode_steps": 12}
    result = train(name, env, total_steps=32, params=params, network={"hidden": [8], "cnn": cnn})
    policy = rltrain.load(result.run_dir)
    assert [(leaf.shape, leaf.dtype) for leaf in policy.spaces.leaves] == [((4, 84, 84), "uint8")]
    assert result.updates > 0
    assert rltrain.evaluate(policy, 1).lengths == [12]


def test_normalised_pixels_are_centred_in_any_size_of_batch():
    network = {"normalize_pixels": True, "cnn": "small", "xla": "auto"}
    run = train_strictly("ppo", network=network, observations="channels_first").run_dir
    inputs = rltrain.load(run, last=True).agent.inputs
    images = np.random.default_rng(0).integers(0, 256, (32, 3, 36, 40), np.uint8)
    (many,), (one,) = (inputs({"observation": batch}) for batch in (images, images[:1]))
    assert many.shape == (32, 36, 40, 3)
    assert (np.mean(many), np.std(many)) == pytest.approx((0, 1), abs=0.05)
    np.testing.assert_allclose(one, many[:1], atol=1e-5)


def test_pixel_statistics_cover_the_whole_rollout():
    plan = plan_run(
        config("ppo", probe("Strict", observations="channels_last"), network__normalize_pixels=True)
    )
    inputs = plan.make_agent().inputs
    brightening = np.broadcast_to(
        np.arange(256, dtype=np.uint8)[:, None, None, None], (256, 36, 40, 3)
    )
    inputs.observe({"observation": brightening})
    assert np.mean(inputs.moments["observation"].mean) == pytest.approx(0.5, abs=0.02)


def test_an_atari_episode_follows_from_its_seed_alone():
    def frames(env, seed):
        first = env.reset(seed=seed)[0]
        return np.stack([first, *(env.step(step // 2 % 4)[0] for step in range(60))])

    plan = plan_run(config("ppo", "ALE/Breakout-v5"))
    fresh, used = (make_env(plan.config.env, plan.scope) for _ in range(2))
    other = frames(used, seed=2)
    assert np.array_equal(again := frames(used, seed=1), frames(fresh, seed=1))
    assert not np.array_equal(again, other)


@pytest.mark.parametrize(("chance", "sticks"), [(0.25, True), (0.0, False)])
def test_atari_actions_stick_as_the_game_asks(chance, sticks):
    kwargs = {"repeat_action_probability": chance}
    plan = plan_run(config("ppo", {"id": "ALE/Pong-v5", "kwargs": kwargs}))
    env = make_env(plan.config.env, plan.scope)

    def paddle_path(seed):
        env.reset(seed=seed)
        for _ in range(30):
            env.step(0)
        path = []
        for step in range(20):
            env.step(2 + step % 2)
            path.append(env.unwrapped.ale.getRAM()[51])
        return path

    # Of two seeds that wait equally long at the start, only stickiness tells the games apart.
    waits = {seed: np.random.default_rng(seed).integers(1, 31) for seed in range(200)}
    first, second = [seed for seed in waits if waits[seed] == waits[0]][:2]
    assert (paddle_path(first) != paddle_path(second)) == sticks


@pytest.mark.parametrize(
    ("name", "env", "message"),
    [
        ("ppo", "Taxi-v3", "Did you mean 'Taxi-v4'"),
        ("ppo", "LunarLander-v2", "Did you mean 'LunarLander-v3'"),
        ("ppo", "cartpole-v1", "Did you mean 'CartPole-v1'"),
        ("ppo", "CartPole", "Did you mean 'CartPole-v1'"),
        ("ppo", "Qzqzqzq-v0", "module:Name-v0"),
        ("ppo", "no_such_module:Env-v0", "'no_such_module'.*--import-path"),
        ("ppo", "probes:OldStep-v0", "old gym API: step"),
        ("ppo", "probes:OldReset-v0", "old gym API: reset"),
        ("ppo", {"id": "Pendulum-v1", "kwargs": {"gg": 1}}, "Did you mean 'g'"),
        (
            "ppo",
            {"id": "CartPole-v1", "wrappers": ["os:system"]},
            "not a subclass of gymnasium.Wrapper",
        ),
        ("ppo", {"id": "CartPole-v1", "action_mask": True}, "gives no info"),
        ("dqn", "Pendulum-v1", "needs Discrete actions. These do: .*sac, td3"),
        ("sac", probe("Strict", actions="unbounded"), "finite action bounds. These do: .*ppo"),
        ("td3", probe("Strict", actions="unbounded"), "finite action bounds"),
        ("monte_carlo", "CartPole-v1", "finite observations"),
        ("value_iteration", "Blackjack-v1", "transition table"),
    ],
)
def test_an_unusable_environment_is_refused_with_the_mend(name, env, message, tmp_path):
    with pytest.raises(InputError, match=message):
        rltrain.fit(config(name, env))
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(monkeypatch):
    for module in [name for name in sys.modules if name.startswith("gymnasium.envs.box2d")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "Box2D", None)
    with pytest.raises(InputError, match=r"pip install \".\[box2d\]\""):
        plan_run(config("ppo", "LunarLander-v3"))
