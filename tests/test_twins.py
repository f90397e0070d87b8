"""Each twin against Gymnasium, step by step."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from helpers import config

from rltrain.engine.compiled import make_twin
from rltrain.planning.plan import plan_run
from rltrain.rl.random import Random


def task_of(env, **overrides):
    return plan_run(config("random", env, **overrides)).task


def pump(speed, low, high):
    """Push the way things already move, which reaches the goal and the speed limits."""
    return high if speed > 0 else low


@pytest.mark.parametrize(
    ("env_id", "policy"),
    [
        ("CartPole-v1", lambda o: pump(o[2], 0, 1)),
        ("CartPole-v1", lambda o: pump(o[2] + o[3] / 2 + 0.03, 0, 1)),
        ("Acrobot-v1", lambda o: pump(o[5], 0, 2)),
        ("MountainCar-v0", lambda o: pump(o[1], 0, 2)),
        ("MountainCarContinuous-v0", lambda o: np.float32([pump(o[1], -0.9, 1)])),
        ("Pendulum-v1", lambda o: np.float32([pump(o[2], -2, 1.7)])),
    ],
)
def test_a_classic_twin_steps_as_gymnasium_does(env_id, policy):
    twin, env = make_twin(task_of(env_id))[0], gym.make(env_id)
    env.action_space.seed(0)
    starts, rows = [], []
    for episode in range(6):
        (observation, _), over = env.reset(seed=episode), False
        while not over:
            state = np.array(env.unwrapped.state, np.float64)
            action = env.action_space.sample() if len(rows) % 10 == 0 else policy(observation)
            observation, reward, terminated, truncated, _ = env.step(action)
            rows.append((state, action, observation, reward, terminated))
            over = terminated or truncated
    states, actions, observations, rewards, terminated = map(np.array, zip(*rows, strict=True))
    outcome = twin.step(tf.constant(states), tf.constant(actions), None)
    np.testing.assert_allclose(twin.observe(outcome.state)[0], observations, atol=1e-5)
    np.testing.assert_allclose(outcome.reward, rewards, atol=1e-5)
    np.testing.assert_array_equal(outcome.terminated, terminated)
    assert terminated.any() == (env_id != "Pendulum-v1")

    for seed in range(500):
        env.reset(seed=seed)
        starts.append(env.unwrapped.state)
    ours = twin.reset(Random(0).per_row(500)).numpy()
    for end in (np.min, np.max):
        assert end(ours, 0) == pytest.approx(end(starts, 0), rel=0.03)


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("FrozenLake-v1", {}),
        ("FrozenLake8x8-v1", {"success_rate": 0.8, "reward_schedule": [5, -2, -1]}),
        ("CliffWalking-v1", {}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {}),
        ("Taxi-v4", {"is_rainy": True}),
    ],
)
def test_the_toy_text_twin_has_gymnasiums_outcomes_and_odds(env_id, kwargs):
    masked, draws = env_id == "Taxi-v4", 400
    twin, _ = make_twin(task_of({"id": env_id, "kwargs": kwargs, "action_mask": masked}))
    env = gym.make(env_id, **kwargs).unwrapped
    pairs = [(s, a) for s in env.P for a in env.P[s]]
    states, actions = np.repeat(pairs, draws, axis=0).T
    outcome = twin.step(tf.constant(states), tf.constant(actions), Random(0).per_row(len(states)))
    results = np.stack([part.numpy() for part in outcome], axis=1).reshape(len(pairs), draws, 3)
    for (state, action), ours in zip(pairs, results, strict=True):
        theirs = {}
        for chance, *result in env.P[state][action]:
            theirs[tuple(result)] = theirs.get(tuple(result), 0) + chance
        shares = [(ours == result).all(axis=1).mean() for result in theirs]
        assert shares == pytest.approx(list(theirs.values()), abs=0.12)
        assert sum(shares) == pytest.approx(1)
    starts = twin.reset(Random(0).per_row(20_000))
    assert np.bincount(starts, minlength=len(env.P)) / 20_000 == pytest.approx(
        env.initial_state_distrib, abs=0.003
    )
    if masked:
        assert np.array_equal(
            twin.observe(tf.range(500))[1], [env.action_mask(s) for s in range(500)]
        )


@pytest.mark.parametrize(
    "env",
    [
        {"id": "CartPole-v1", "compiled": False},
        {"id": "CartPole-v1", "kwargs": {"sutton_barto_reward": True}},
        {"id": "CartPole-v1", "wrappers": ["TimeAwareObservation"]},
        {"id": "CartPole-v1", "frame_stack": 2},
        {"id": "Pendulum-v1", "kwargs": {"g": 1.6}},
        {"id": "Taxi-v4", "kwargs": {"fickle_passenger": True}},
        {"id": "FrozenLake-v1", "kwargs": {"map_name": None}},
        {"id": "Blackjack-v1"},
    ],
)
def test_no_twin_stands_in_for_a_modified_environment(env):
    assert task_of(env).twin is None
