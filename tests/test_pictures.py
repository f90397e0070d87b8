"""Pictures: scaled by their own bounds, seen to the last pixel, and read as their run began."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from helpers import config, train

import rltrain
from rltrain import InputError
from rltrain.envs.spaces import Spaces
from rltrain.networks.sizes import layer_widths
from rltrain.planning.plan import plan_run

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"


class Quiz(gym.Env):
    """Name which third of the last four columns is lit. Ten steps pay 10 at best, 3.3 by chance."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self, shape, low=0, high=255, dtype="uint8"):
        self.observation_space = gym.spaces.Box(low, high, tuple(shape), np.dtype(dtype).type)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10
        return self._draw(), {}

    def step(self, action):
        reward = float(action == self.cue)
        self.left -= 1
        return self._draw(), reward, self.left == 0, False, {}

    def _draw(self):
        space, self.cue = self.observation_space, self.np_random.integers(3)
        picture, third = space.low.copy(), space.shape[0] // 3
        picture[self.cue * third : (self.cue + 1) * third, -4:] = space.high.max()
        return picture


def quiz(**kwargs):
    return {"id": "test_pictures:Quiz", "kwargs": kwargs, "normalize_obs": False}


def agent_for(cnn="small", **kwargs):
    network = {"hidden": [4], "cnn": cnn, "activation": "tanh", "init": "fan_in"}
    env = quiz(**kwargs) | {"max_episode_steps": 10}
    return plan_run(config("reinforce", env, network=network), strict=False).make_agent()


@pytest.mark.parametrize(("kwargs", "brightest"), [
    ({"shape": [40, 40], "high": 1}, 1),
    ({"shape": [40, 40], "low": 16, "high": 235}, 1),
    ({"shape": [40, 40, 3], "dtype": "float32"}, 1),
    ({"shape": [32, 32, 3]}, 1),
    ({"shape": [7, 7, 3]}, 255),  # a board of codes, as MiniGrid gives
])  # fmt: skip
def test_a_picture_is_scaled_by_its_own_bounds(kwargs, brightest):
    picture, _ = Quiz(**kwargs).reset(seed=0)
    agent = agent_for(**kwargs)
    (seen,) = agent.inputs({"observation": picture[None].astype(agent.spaces.leaves[0].dtype)})
    assert np.unique(seen) == pytest.approx([0, brightest])


@pytest.mark.parametrize(
    ("cnn", "shape", "features"),
    [("nature", [64, 43], 5 * 2 * 64), ("small", [40, 40], 512), ("nature", [84, 84], 3136)],
)
def test_every_pixel_reaches_a_network_of_the_estimated_size(cnn, shape, features):
    agent = agent_for(cnn, shape=shape, high=1, dtype="float32")
    pictures = tf.constant(np.random.default_rng(0).random((4, *shape), np.float32))
    with tf.GradientTape() as tape:
        tape.watch(pictures)
        outputs = agent.network({"observation": pictures})["policy"]
    assert np.abs(tape.gradient(outputs, pictures)).sum(axis=0).all()
    assert layer_widths(agent.setup.config.network, agent.spaces, 3) == [features, 4, 3]
    convolutions = {"nature": 2080 + 32832 + 36928, "small": 1040 + 8224}[cnn]
    assert agent.network.weights.shape == [convolutions + (features + 1) * 4 + 5 * 3]


def test_the_quiz_is_learned_from_the_edge_of_a_dim_picture():
    env = quiz(shape=[40, 40], high=1) | {"num_envs": 8}
    params = {"rollout_steps": 16, "batch_size": 64, "gamma": 0, "learning_rate": 2e-3}
    run = train(
        "ppo", env, total_steps=2000, params=params, network={"cnn": "small", "hidden": [32]}
    )
    assert rltrain.evaluate(rltrain.load(run.run_dir), 8).mean > 9.5


@pytest.mark.parametrize("name", ["pixels", "thumbnail"])
def test_a_format_1_policy_reads_pictures_as_it_did(name):
    policy = rltrain.load(FORMAT_1 / name, last=True)
    expected = np.load(FORMAT_1 / "expected" / f"{name}.npz")
    pictures = expected["observations"]
    assert list(map(policy.act, pictures)) == expected["actions"].tolist()
    assert list(map(policy.value, pictures)) == pytest.approx(expected["values"], abs=1e-5)


def test_spaces_fit_whatever_their_reading_but_not_in_another_form():
    def described(*box):
        return Spaces.describe(gym.spaces.Box(*box), gym.spaces.Discrete(2), False)

    floats = described(0, 255, (40, 40))
    leaf = {
        "name": "observation",
        "path": [],
        "shape": [40, 40],
        "kind": "real",
        "dtype": "float32",
    }
    Spaces.from_json(floats.to_json() | {"leaves": [leaf]}).require_same(floats, "No fit")
    assert floats.has_images
    for other in (described(0, 255, (40, 44)), described(0, 255, (40, 40), np.uint8)):
        with pytest.raises(InputError, match="trained on observations"):
            floats.require_same(other, "No fit")
