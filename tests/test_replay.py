"""The replay against a naive list of everything that happened."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from rltrain.envs.spaces import Spaces
from rltrain.rl.priorities import SumTree
from rltrain.rl.random import Random
from rltrain.rl.replay import PrioritizedReplay, Replay
from rltrain.rl.rollout import Rollout

GAMMA, N_STEP, SLOTS = 0.5, 3, 7


def history(lane, stack, steps):
    """One environment's transitions. Every frame is a different number, and has the lane's sign."""
    rng, sign = np.random.default_rng(lane), 1 - 2 * lane
    frame, time, rows = 1, 0, []
    for _ in range(steps):
        if time == 0:
            frame += 1
            frames = [sign * frame] * stack
        frame += 1
        before, frames = frames, [*frames[1:], sign * frame]
        terminated, truncated = rng.random() < 0.15, rng.random() < 0.15
        rows.append(
            (before, frame % 2, sign, frames, terminated, truncated and not terminated, time)
        )
        time = 0 if terminated or truncated else time + 1
    return rows


def naive_sample(rows, start):
    reward = 0.0
    for taken, row in enumerate(rows[start : start + N_STEP], 1):
        reward += GAMMA ** (taken - 1) * row[2]
        if row[4] or row[5]:
            break
    return rows[start][1], reward, 0.0 if row[4] else GAMMA**taken, row[3]


def as_rollout(lanes, stack):
    before, action, reward, after, terminated, truncated, time = (
        np.array(field).swapaxes(0, 1)
        for field in zip(*(zip(*lane, strict=True) for lane in lanes), strict=True)
    )
    before, after = (
        {"observation": np.float32(x if stack > 1 else x[..., 0])} for x in (before, after)
    )
    reward = np.float32(reward)
    batch = Rollout(before, action, reward, after, terminated, truncated, time, reward)
    return tf.nest.map_structure(tf.constant, batch)


@pytest.mark.parametrize("kind", [Replay, PrioritizedReplay])
@pytest.mark.parametrize(("stack", "chunk"), [(1, 1), (1, 2), (2, 2), (4, 1)])
def test_every_sample_equals_the_naive_lists(kind, stack, chunk):
    shape = (stack,) if stack > 1 else ()
    replay = kind(
        Spaces.describe(spaces.Box(-999, 999, shape), spaces.Discrete(2), False), 2, SLOTS, stack
    )
    lanes, discounts = [history(lane, stack, 40) for lane in (0, 1)], set()

    @tf.function(jit_compile=True, autograph=False)
    def add_and_sample(batch, key):
        replay.add(batch)
        return replay.read(replay.choose(200, Random(key)), N_STEP, tf.constant(GAMMA), lambda r: r)

    for end in range(chunk, 41, chunk):
        batch = as_rollout([lane[end - chunk : end] for lane in lanes], stack)
        sample = tf.nest.map_structure(np.array, add_and_sample(batch, tf.constant(end)))
        sampled = set()
        for i, observation in enumerate(
            sample.observation["observation"].reshape(200, -1).tolist()
        ):
            rows = lanes[observation[0] < 0][:end]
            start = [row[0] for row in rows].index(observation)
            after = np.ravel(sample.next_observation["observation"][i]).tolist()
            assert (sample.action[i], sample.reward[i], sample.discount[i], after) == naive_sample(
                rows, start
            )
            sampled.add((observation[0] < 0, start))
        assert {(False, end - 1), (True, end - 1)} <= sampled
        discounts.update(sample.discount.tolist())
    assert discounts == {0, 0.5, 0.25, 0.125}


def test_a_stack_takes_the_memory_of_one_frame():
    frames = spaces.Box(0, 255, (4, 84, 84), np.uint8)
    replay = Replay(Spaces.describe(frames, spaces.Discrete(2), False), 2, 50, 4)
    assert sum(v.numpy().nbytes for v in replay.variables().values()) < 100 * (84 * 84 + 32)


def test_the_tree_samples_in_proportion_and_is_shallow():
    tree, index = SumTree(1_000_000), tf.constant([0, 17, 999_999], tf.int64)
    tree.set(index, [9.0, 9.0, 9.0])
    tree.set(index, [1.0, 3.0, 6.0])
    found, counts = np.unique(tree.sample(20_000, Random(0)), return_counts=True)
    assert found.tolist() == [0, 17, 999_999]
    assert counts / 20_000 == pytest.approx([0.1, 0.3, 0.6], abs=0.015)
    assert len(tree.levels) == 5


def test_importance_weights_undo_the_priorities():
    replay = PrioritizedReplay(
        Spaces.describe(spaces.Box(0, 1, ()), spaces.Discrete(2), False), 1, 8, 1
    )
    slot = tf.constant([1, 2], tf.int64)
    replay.reprioritize(slot, tf.constant([-1.0, 16.0]), 0.5, 1.0)
    assert replay.reprioritize(slot, tf.ones(2), 0.5, 1.0).numpy() == pytest.approx([1, 0.25])
    assert float(replay.highest) == pytest.approx(4)
