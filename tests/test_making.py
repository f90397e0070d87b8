"""Environments as people register and configure them."""

import os
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium.envs.classic_control import AcrobotEnv, CartPoleEnv
from gymnasium.envs.toy_text import FrozenLakeEnv
from helpers import config, train

import rltrain
from rltrain import InputError
from rltrain.config.imports import ImportScope
from rltrain.config.schema import EnvConfig
from rltrain.envs.checking import try_out
from rltrain.envs.making import make_env
from rltrain.planning.plan import plan_run


@pytest.fixture
def register(monkeypatch):
    def register(entry_point):
        spec = gym.envs.registration.EnvSpec("Mine-v0", entry_point, max_episode_steps=125)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return spec.id

    return register


def task_of(env):
    return plan_run(config("random", env)).task


def made(env_id, **settings):
    return make_env(EnvConfig(id=env_id, **settings), ImportScope())


def heavy_cartpole():
    env = CartPoleEnv()
    env.gravity = 50
    return env


class CostlyLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


def test_a_twin_stands_in_only_for_the_stock_entry_point(register, monkeypatch):
    assert task_of(register(CartPoleEnv)).twin == "CartPole"
    assert task_of(register(heavy_cartpole)).twin is None
    assert task_of("json:CartPole-v1").twin is None
    monkeypatch.setattr(AcrobotEnv, "LINK_MASS_1", 5.0)
    assert task_of("Acrobot-v1").twin is None


def test_a_table_is_a_model_only_if_step_follows_it(register):
    assert task_of(register(lambda: FrozenLakeEnv(map_name="8x8"))).model is not None
    assert task_of(register(CostlyLake)).model is None
    assert task_of(register(lambda: gym.wrappers.ClipReward(FrozenLakeEnv(), 0, 0.5))).model is None
    assert task_of({"id": "Taxi-v4", "kwargs": {"fickle_passenger": True}}).model is None


def test_arguments_are_read_as_meant_or_refused():
    assert len(made("FrozenLake-v1", kwargs={"is_slippery": "false"}).unwrapped.P[0][0]) == 1
    assert made("Pendulum-v1", kwargs={"g": "1.6"}).unwrapped.g == 1.6
    with pytest.raises(InputError, match="is_slippery should be true or false; got 'flase'"):
        made("FrozenLake-v1", kwargs={"is_slippery": "flase"})
    with pytest.raises(InputError, match="g should be a number"):
        made("Pendulum-v1", kwargs={"g": "9,81"})
    with pytest.raises(InputError, match="flatten should be true or false"):
        made("Pendulum-v1", wrappers=[{"id": "TimeAwareObservation", "kwargs": {"flatten": "nay"}}])
    resize = {"id": "ResizeObservation", "kwargs": {"shape": [64, 64]}}
    env = made("CartPole-v1", kwargs={"render_mode": "rgb_array"}, wrappers=[
        {"id": "AddRenderObservation"}, resize
    ])  # fmt: skip
    assert env.reset(seed=0)[0].shape == (64, 64, 3)


class NeedsATask(CartPoleEnv):
    def reset(self, *, seed=None, options=None):
        self.gravity = self.task
        self.action_space = gym.spaces.Discrete(2)
        return super().reset(seed=seed)


class SetsTheTask(gym.Wrapper):
    def __init__(self):
        super().__init__(NeedsATask())

    def reset(self, **arguments):
        self.unwrapped.task = 9.8
        return self.env.reset(**arguments)


def test_a_wrapper_may_be_the_entry_point_and_set_the_task_up(register):
    plan = plan_run(config("random", register(SetsTheTask)))
    assert try_out(plan.config.env, plan.scope, plan.task.spaces).warnings == []


@pytest.mark.parametrize(("rate", "seconds"), [(125, 1), (None, 4.2)])
def test_play_keeps_the_speed_and_the_path(register, rate, seconds, tmp_path):
    class Wanderer(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(2)

        def __init__(self, render_mode=None):
            self.render_mode = render_mode

        def reset(self, *, seed=None, options=None):
            os.chdir(tmp_path / "away")
            return 0, {}

        def step(self, action):
            return 0, 1.0, False, False, {}

        def render(self):
            return np.zeros((16, 16, 3), np.uint8)

    Wanderer.metadata = {"render_modes": ["rgb_array"], "render_fps": rate}
    Path("away").mkdir()
    policy = rltrain.load(train("random", register(Wanderer), total_steps=1).run_dir)
    os.chdir(tmp_path)
    rltrain.play(policy, video="film.mp4")
    _, length = imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "film.mp4"))
    assert length == pytest.approx(seconds, abs=0.15)
    if rate:
        assert rltrain.play(policy).returns == [125]


@pytest.mark.parametrize("game", ["Pong-v4", "ALE/Backgammon-v5"])
def test_every_kind_of_atari_id_is_made(game):
    assert made(game).reset(seed=0)[0].shape == (84, 84)


def test_a_game_that_varies_its_start_does_so_from_seed_to_seed():
    game = made("ALE/Assault-v5").env.env  # inside the no-ops, which vary it too
    starts = [game.reset(seed=seed)[0].tobytes() for seed in (0, 1, 2, 1)]
    assert len(set(starts)) == 3 and starts[1] == starts[3]
