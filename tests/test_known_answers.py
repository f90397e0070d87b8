"""Algorithms against answers that can be worked out without them."""

import itertools
import threading

import numpy as np
import probes
import pytest
import tensorflow as tf
from helpers import build, config, metric_rows, probe, train

import rltrain
from rltrain.planning.plan import plan_run
from rltrain.rl.optimizer import differentiate
from rltrain.rl.rollout import Rollout, rollout_specs
from rltrain.rl.trust_region import fisher_vector_product

TWO_STATES = probe("Table", kind="constant")
GAMMA = 0.5
# A tiny MDP of two steps: it starts in state 0, and each action leads to the state of its number.
REWARD = np.array([[1.0, 0.0], [-2.0, 5.0]])
PATHS = list(itertools.product((0, 1), repeat=2))


def agent_for(name, **overrides):
    document = config(name, TWO_STATES, network__hidden=[3], **overrides)
    agent = plan_run(document, strict=False).make_agent()
    agent.start_training()
    agent.network.weights.assign(some_weights(agent, 0))
    return agent


def some_weights(agent, seed):
    return np.random.default_rng(seed).normal(0, 0.6, agent.network.weights.shape).astype("f")


def path_chances(agent):
    chance = tf.exp(agent.policy({"observation": tf.constant([0, 1], tf.int64)}).log_probs)
    return tf.stack([chance[0, first] * chance[first, second] for first, second in PATHS])


def rollout(state, action, reward, next_state, terminated, time):
    before, after = ({"observation": np.int64(x)} for x in (state, next_state))
    reward, terminated = np.float32(reward), np.array(terminated, bool)
    batch = Rollout(
        before,
        np.int64(action),
        reward,
        after,
        terminated,
        terminated & False,
        np.int64(time),
        reward,
    )
    return tf.nest.map_structure(tf.constant, batch)


def episodes(paths):
    action = np.transpose(paths)
    state, time = np.stack([0 * action[0], action[0]]), np.indices(action.shape)[0]
    return rollout(state, action, REWARD[state, action], action, time == 1, time)


@pytest.mark.parametrize("baseline", ["none", "mean", "value"])
@pytest.mark.parametrize("returns", ["whole_episode", "reward_to_go"])
@pytest.mark.parametrize("importance", ["per_step", "per_episode"])
def test_the_expected_policy_gradient_is_the_exact_one(baseline, returns, importance):
    params = {"gamma": GAMMA, "baseline": baseline, "returns": returns, "value_coef": 0}
    params |= {"importance": importance, "weight_by_gamma": returns == "reward_to_go"}
    agent = agent_for("reinforce", params=params, env__num_envs=2)
    weights, chances = agent.network.weights, path_chances(agent).numpy()
    old = weights.numpy()
    # An episode's whole ratio is exact for any new policy; one step's only at the old one.
    new = some_weights(agent, 1) if importance == "per_episode" else old

    @tf.function(input_signature=[rollout_specs(agent.spaces, None, 2)], autograph=False)
    def estimate(batch):
        weights.assign(old)
        loss = agent.loss_on(batch)
        weights.assign(new)
        return -differentiate(loss, weights)[0]

    pairs = itertools.product(range(4), repeat=2)
    expected = sum(
        chances[i] * chances[j] * estimate(episodes([PATHS[i], PATHS[j]])) for i, j in pairs
    )
    payoffs = np.float32([REWARD[0, a] + GAMMA * REWARD[a, b] for a, b in PATHS])
    exact, _ = differentiate(lambda: (tf.reduce_sum(path_chances(agent) * payoffs), {}), weights)
    assert np.abs(exact).max() > 0.1
    np.testing.assert_allclose(expected, exact, atol=1e-5)


def test_a_steps_importance_weight_is_new_over_old():
    agent = agent_for("reinforce", params={"gamma": GAMMA, "baseline": "none"}, env__num_envs=1)
    weights, start = agent.network.weights, {"observation": tf.constant([0], tf.int64)}

    def chance():
        return tf.exp(agent.policy(start).log_probs[0, 1])

    # One step that pays 3. The gradient of 3 · π_new/π_old is that of π_new, times 3/π_old.
    old, loss = chance(), agent.loss_on(rollout([[0]], [[1]], [[3]], [[1]], [[True]], [[0]]))
    weights.assign(some_weights(agent, 1))
    assert abs(chance() / old - 1) > 0.1
    expected, _ = differentiate(lambda: (3 * chance() / old, {}), weights)
    np.testing.assert_allclose(-differentiate(loss, weights)[0], expected, atol=1e-5)


def test_reinforce_sums_every_term_over_the_episode():
    params = {"gamma": 1, "baseline": "value", "entropy_coef": 0.3, "value_coef": 0.2}
    agent = agent_for("reinforce", params=params, env__num_envs=1)
    policy, value = agent.predict({"observation": tf.constant([0, 1], tf.int64)})
    log_probs, advantage = policy.log_probs.numpy(), np.array([5, 5]) - value.numpy()
    entropy = -(np.exp(log_probs) * log_probs).sum(axis=1)
    steps = -log_probs[:, 1] * advantage - 0.3 * entropy + 0.2 * advantage**2
    assert float(agent.loss_on(episodes([(1, 1)]))()[0]) == pytest.approx(steps.sum(), rel=1e-5)


def test_the_fisher_vector_product_equals_the_explicit_matrixs():
    agent, states = agent_for("trpo"), {"observation": tf.constant([0, 1], tf.int64)}
    weights, old = agent.network.weights.value(), agent.policy(states)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(weights)
        log_probs = tf.unstack(tf.reshape(agent.policy(states, weights).log_probs, [-1]))
    scores = [tape.gradient(log_prob, weights) for log_prob in log_probs]
    fisher = sum(np.exp(lp) * np.outer(g, g) for lp, g in zip(log_probs, scores, strict=True)) / 2
    vector = some_weights(agent, 2)
    found = fisher_vector_product(
        lambda w: tf.reduce_mean(old.kl(agent.policy(states, w))), weights, vector
    )
    np.testing.assert_allclose(found, fisher @ vector, atol=1e-6)


@pytest.mark.parametrize("delta", [0.001, 0.3])
def test_trpos_accepted_step_is_within_delta(delta):
    agent, runner = build("trpo", probe("Table", kind="by_action"), params__target_kl=delta)
    start, steps = {"observation": tf.constant([0], tf.int64)}, []
    for _ in range(3):
        old = agent.policy(start)
        runner.advance(0, bool)
        steps.append(float(old.kl(agent.policy(start))[0]))
    assert max(steps) <= delta * 1.001
    assert steps[0] > delta / 2


def test_value_iteration_finds_frozenlakes_value():
    policy = rltrain.load(rltrain.fit("value_iteration_frozenlake").run_dir)
    assert policy.value(0) == pytest.approx(0.5420, abs=1e-4)
    # With room to finish every episode, the measured return agrees with the prediction.
    score = rltrain.evaluate(policy, 1000, overrides={"env.max_episode_steps": 2000})
    assert score.predicted_value == pytest.approx(0.5420, abs=1e-4)
    assert score.discounted_return == pytest.approx(0.5420, abs=0.03)


def test_sarsa_takes_the_safe_path_and_q_learning_the_short_one():
    sarsa, q_learning = (rltrain.fit(f"{name}_cliffwalking") for name in ("sarsa", "q_learning"))
    safe, short = (
        rltrain.evaluate(rltrain.load(run.run_dir), 1).mean for run in (sarsa, q_learning)
    )
    assert short == -13
    assert -19 <= safe <= -15
    while_exploring = [
        np.mean([r["train/return"] for r in metric_rows(run.run_dir)[50:]])
        for run in (sarsa, q_learning)
    ]
    assert while_exploring[0] > while_exploring[1] + 10


@pytest.mark.parametrize(("name", "params", "target"), [
    ("q_learning", {}, 1 + GAMMA * 8),
    ("sarsa", {}, 1 + GAMMA * 4),
    ("sarsa", {"expected": True}, 1 + GAMMA * (0.25 * 4 + 0.75 * 8)),
])  # fmt: skip
def test_td_targets(name, params, target):
    params = params | {"gamma": GAMMA, "learning_rate": 1, "epsilon": 0.5}
    agent = plan_run(config(name, TWO_STATES, params=params)).make_agent()
    agent.start_training()
    agent.table.values.assign([[0, 0], [4, 8]])
    agent.learn(rollout([[0]], [[1]], [[1]], [[1]], [[False]], [[0]]), None)
    agent.learn(rollout([[1]], [[0]], [[0]], [[0]], [[True]], [[1]]), None)  # a′ is 0
    assert agent.table.values.numpy()[0].tolist() == [0, target]


@pytest.mark.parametrize(("visits", "mean"), [("first", 3), ("every", 2)])
def test_monte_carlo_averages_the_chosen_visits(visits, mean):
    env = probe("Table", kind="endless") | {"max_episode_steps": 3}
    result = train(
        "monte_carlo", env, total_steps=3000, params={"gamma": 1, "visits": visits, "epsilon": 0}
    )
    # Ties make the first episodes try both actions, so the mean is reached from below.
    assert rltrain.load(result.run_dir).value(0) == pytest.approx(mean, abs=0.1)


def test_the_dueling_head_adds_v_to_centred_advantages():
    agent, states = (
        agent_for("dqn", params__dueling=True),
        {"observation": tf.constant([0, 1], tf.int64)},
    )
    heads, q_values = agent.network(states), agent.q_values(states).numpy()
    assert q_values.mean(axis=1) == pytest.approx(heads["value"].numpy()[:, 0], abs=1e-6)
    assert np.diff(q_values) == pytest.approx(np.diff(heads["q"]), abs=1e-6)


def test_double_dqn_overestimates_less():
    def estimate(double):
        params = {
            "double": double,
            "learning_rate": 0.02,
            "epsilon": 1,
            "batch_size": 8,
            "loss": "mse",
        }
        # A short replay and rare syncs leave the two networks with independent errors.
        params |= {"buffer_size": 600, "target_every": 1000, "n_step": 1}
        params |= {"train_every": 32, "hold_noise": None}
        result = train(
            "dqn",
            probe("NoisyDetour"),
            total_steps=20_000,
            env__num_envs=16,
            env__normalize_reward=False,
            network={"hidden": [16], "layer_norm": False},
            params=params,
        )
        # Half the replay is the first step, whose true value is 0, like that of the gambles.
        return np.mean([row["value/mean_q"] for row in metric_rows(result.run_dir)[20:]])

    plain, double = estimate(False), estimate(True)
    assert plain > 0.05
    assert double < plain / 2


def test_an_a3c_worker_goes_on_while_another_is_stuck(monkeypatch):
    first_thread, released, steps_meanwhile = [], threading.Event(), itertools.count()
    step = probes.Counter.step

    def uneven_step(env, action):
        if threading.current_thread() is not threading.main_thread():
            first_thread[:] = first_thread or [threading.get_ident()]
            if threading.get_ident() == first_thread[0]:
                assert released.wait(60)
            elif next(steps_meanwhile) == 40:
                released.set()
        return step(env, action)

    monkeypatch.setattr(probes.Counter, "step", uneven_step)
    agent, runner = build("a3c", probe("Counter"), params__rollout_steps=4)
    before = agent.network.weights.numpy()
    runner.advance(44, bool)
    runner.close()
    assert max(worker.updates for worker in runner.workers) >= 10
    assert not np.array_equal(agent.network.weights, before)
