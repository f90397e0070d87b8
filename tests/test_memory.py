"""Policies with memory: what they learn from, and every place where they go."""

import subprocess
import sys

import forgetful
import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from helpers import build, config, same_arrays, stop_after, weights

import rltrain
from rltrain import InputError
from rltrain.engine.averages import Averages
from rltrain.envs.wrappers import Hide
from rltrain.planning.checking import check
from rltrain.planning.plan import plan_run
from rltrain.rl.rollout import MEMORY

EVERYTHING = {"id": "forgetful:Everything", "action_mask": True, "max_episode_steps": 5}
SMALL = {"hidden": [8], "memory_size": 8}


def second_rollout(env, memory):
    """An agent, and a rollout of 3 copies that begins in mid-episode. Nothing is learned."""
    network = SMALL | {"memory": memory, "xla": False}
    params = {"rollout_steps": 12, "batch_size": 6}
    agent, runner = build("ppo", env | {"num_envs": 3}, network=network, params=params)
    # Far from a uniform policy, so that a wrong memory shows in the probabilities.
    agent.network.weights.assign(np.random.default_rng(0).normal(size=agent.network.weights.shape))
    if env["id"] == "CartPole-v1":
        collect = tf.function(lambda: runner._collect()[0], autograph=False)
        return agent, [collect(), collect()][1]
    _, columns = (runner._collector.collect(Averages(), bool) for _ in range(2))
    runner.close()
    return agent, runner._columns.rollout(list(map(tf.constant, columns.values())))


@pytest.fixture(
    scope="module",
    params=[
        (EVERYTHING, "lstm"),
        ({"id": "CartPole-v1", "max_episode_steps": 5}, "gru"),
        # Its copies spend steps on resets. The middle one meets a time limit.
        ({"id": "vectorised:Native", "kwargs": {"lengths": [7, 5, 9]}}, "gru"),
    ],
    ids=["hosted", "compiled", "vector"],
)
def rollout(request):
    return second_rollout(*request.param)


def test_memory_follows_each_copys_own_episode(rollout):
    agent, batch = rollout
    before, after = batch.observation[MEMORY].numpy(), batch.next_observation[MEMORY].numpy()
    begins = batch.time.numpy() == 0
    assert begins[1:].any()
    assert not begins[0].all()
    assert not before[begins].any()
    assert np.array_equal(before[1:][~begins[1:]], after[:-1][~begins[1:]])
    for copy in range(3):
        alone = {name: leaf[:, copy] for name, leaf in batch.observation.items()}
        np.testing.assert_allclose(agent.recall(alone)[1][0], after[:, copy], atol=1e-5)


def test_learning_finds_the_probabilities_that_acting_had(rollout):
    agent, batch = rollout
    steps, _ = agent.judge(batch)
    # Each sequence of 6 keeps only its first memory, so the rest must be worked out again.
    first = (np.arange(36) % 6 == 0)[:, None]
    unrolled = agent.policy(steps.observation | {MEMORY: steps.observation[MEMORY] * first})
    acting = agent.policy(batch.flat(batch.observation)).log_prob(batch.flat(batch.action))
    expected = batch.grid(acting).numpy().T.ravel()
    np.testing.assert_allclose(unrolled.log_prob(steps.action), expected, atol=1e-3)
    np.testing.assert_allclose(steps.old_policy.log_prob(steps.action), expected, atol=1e-3)


def test_the_value_at_a_time_limit_has_that_episodes_memory(rollout):
    agent, batch = rollout
    end, copy = np.argwhere(batch.truncated & (batch.time == 4))[-1]
    memory = np.zeros((1, agent.memory_width), np.float32)
    for step in range(end - 4, end + 1):
        seen = {name: leaf[step, copy][None] for name, leaf in batch.observation.items()}
        _, (memory,) = agent.recall(seen | {MEMORY: memory})
    last = {name: leaf[end, copy][None] for name, leaf in batch.next_observation.items()}
    value, forgotten = (float(agent.value(last | {MEMORY: m})[0]) for m in (memory, 0 * memory))
    assert value != pytest.approx(forgotten, abs=0.01)
    found = batch.grid(agent.judge(batch)[0].value_target).numpy().reshape(3, 12)[copy, end]
    target = float(batch.reward[end, copy] + agent.params.gamma * value)
    assert found == pytest.approx(target, abs=1e-3)


@pytest.fixture(scope="module")
def recall(tmp_path_factory):
    """Rollouts of 4 steps, so the cue always lies in an earlier one than the question."""
    params = {"rollout_steps": 4, "batch_size": 64, "epochs": 4, "learning_rate": 5e-3}
    network = {"memory": "lstm", "memory_size": 16, "hidden": [16]}
    env = {"id": "forgetful:Recall", "num_envs": 16}
    run = config("ppo", env, total_steps=6400, params=params, network=network)
    return run, rltrain.fit(run, out=tmp_path_factory.mktemp("recall") / "run").run_dir


def test_a_cue_is_recalled_across_rollouts(recall):
    assert rltrain.evaluate(rltrain.load(recall[1]), 70).mean == 1


def test_resuming_in_mid_episode_is_exact(recall):
    run, unbroken = recall
    stopped = rltrain.fit(run, callback=stop_after(100))
    assert stopped.steps < 6400
    assert stopped.steps // 16 % 7
    assert same_arrays(weights(rltrain.resume(stopped.run_dir).run_dir), weights(unbroken))


def test_a_run_starts_from_a_policy_with_the_same_memory(recall):
    run, trained = recall
    further = rltrain.fit(run, {"total_steps": 64, "params.learning_rate": 1e-6}, init_from=trained)
    assert rltrain.evaluate(rltrain.load(further.run_dir), 8).mean == 1
    with pytest.raises(InputError, match=r"network\.memory"):
        rltrain.fit(run, {"network.memory": "gru"}, init_from=trained)


def test_players_carry_memory_alone_and_in_a_batch(recall):
    policy = rltrain.load(recall[1])
    cues, blank, question = np.eye(3)[:2], np.zeros(3), np.eye(3)[2]
    for method in (policy.act, policy.value):
        with pytest.raises(InputError, match="new_episode"):
            method(blank)
    for cue in (0, 1):
        player = policy.new_episode()
        for observation in (cues[cue], *[blank] * 5):
            player.act(observation, stochastic=True)
        assert player.value(question) == player.value(question)
        assert player.act(question) == cue
    players = policy.new_episodes(2)
    players.act([cues[0], cues[0]])
    players.restart([False, True])
    assert players.value([cues[1]] * 2)[1] == pytest.approx(policy.new_episode().value(cues[1]))
    for observations in ([blank, cues[1]], *[[blank, blank]] * 5):
        players.act(observations)
    assert players.act([question] * 2) == [0, 1]
    with pytest.raises(InputError, match="a list of 2"):
        players.act([blank])


WITHOUT_RLTRAIN = """
import sys
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("policy.onnx")
actions = []
for episode in np.load("episodes.npy"):
    memory = np.zeros((1, session.get_inputs()[-1].shape[1]), np.float32)
    for observation in episode:
        inputs = {"observation": observation[None], "memory": memory}
        action, memory = session.run(["action", "next_memory"], inputs)
        actions.append(action[0])
assert not {"rltrain", "tensorflow"} & set(sys.modules)
np.save("actions.npy", actions)
"""


def test_exports_take_the_same_actions_over_whole_episodes(recall):
    policy, env = rltrain.load(recall[1]), forgetful.Recall()
    episodes = np.array(
        [[env.reset(seed=seed)[0], *(env.step(0)[0] for _ in range(6))] for seed in range(6)]
    )
    expected = [list(map(policy.new_episode().act, episode)) for episode in episodes]
    assert {actions[-1] for actions in expected} == {0, 1}
    np.save("episodes.npy", episodes)
    rltrain.export(policy, "policy.onnx", "onnx")
    subprocess.run([sys.executable, "-c", WITHOUT_RLTRAIN], check=True)
    assert np.load("actions.npy").reshape(6, 7).tolist() == expected
    rltrain.export(policy, "model")
    model, outputs = tf.saved_model.load("model"), {"next_memory": np.zeros((6, 32), np.float32)}
    for step in range(7):
        outputs = model(episodes[:, step], outputs["next_memory"])
        assert outputs["action"].numpy().tolist() == [actions[step] for actions in expected]


def test_a_twin_resumes_exactly_with_memory():
    network = SMALL | {"memory": "gru"}
    run = config("a2c", {"id": "Pendulum-v1", "num_envs": 2}, total_steps=640, network=network)
    stopped = rltrain.fit(run, callback=stop_after(1))
    assert stopped.steps < 640
    resumed, unbroken = rltrain.resume(stopped.run_dir), rltrain.fit(run)
    assert same_arrays(weights(resumed.run_dir), weights(unbroken.run_dir))


def test_memory_goes_with_images_and_whole_episodes():
    env = EVERYTHING | {"kwargs": {"camera": True}, "num_envs": 2}
    network = SMALL | {"memory": "gru", "cnn": "small"}
    run = config("a2c", env, total_steps=20, network=network, params={"whole_episodes": True})
    result = rltrain.fit(run)
    assert result.updates > 0
    assert rltrain.evaluate(rltrain.load(result.run_dir), 2, stochastic=True).episodes == 2


@pytest.mark.parametrize(("network", "says"), [
    ({"memory": "gru", "activation": "elu"}, None),
    ({"memory": "lstm", "memory_size": 64}, None),
    ({"memory": "lstm", "memory_size": 65}, "network.memory_size"),
    ({"memory": "gru", "activation": "silu"}, "network.activation"),
])  # fmt: skip
def test_check_knows_whether_a_policy_acts_in_numpy(network, says):
    env, network = {"id": "forgetful:Recall", "num_envs": 16}, SMALL | network | {"xla": False}
    acting = check(plan_run(config("ppo", env, network=network)))["acting"]
    _, runner = build("ppo", env, network=network)
    assert runner._collector._act.runs_in_numpy == (says is None)
    assert acting == "in NumPy" if says is None else says in acting
    runner.close()


@pytest.mark.parametrize("name", ["dqn", "trpo", "a3c"])
def test_other_algorithms_name_those_that_can_remember(name):
    with pytest.raises(InputError, match=f"{name} cannot use memory. These can: a2c, ppo"):
        plan_run(config(name, "CartPole-v1", network__memory="gru"))


def test_hide_leaves_entries_out():
    whole, hidden = gym.make("CartPole-v1"), Hide(gym.make("CartPole-v1"), [1, 3])
    assert hidden.reset(seed=0)[0].tolist() == whole.reset(seed=0)[0][[0, 2]].tolist()
    assert hidden.observation_space.contains(hidden.step(0)[0])
    with pytest.raises(InputError, match="some of 0 to 3"):
        Hide(whole, [4])
