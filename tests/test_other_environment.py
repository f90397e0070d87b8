"""What an environment is given, and what it keeps, when it stands in for a run's own."""

import gc
import threading
import weakref
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import config, stop_after

import rltrain
from rltrain.config import objects
from rltrain.config.fingerprints import fingerprint
from rltrain.config.imports import ImportScope
from rltrain.config.loading import Document
from rltrain.config.schema import EnvConfig
from rltrain.envs.arguments import as_objects
from rltrain.envs.copying import true_copy
from rltrain.envs.making import make_env
from rltrain.envs.variation import vary


class Stall(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, pay=0, days=1):
        self.pay, self.days, self.history = pay, days, []

    def reset(self, *, seed=None, options=None):
        self.day = 0
        return 0, {}

    def step(self, action):
        self.day += 1
        return 0, float(self.pay), self.day == self.days, False, {}


class HeldOut(Stall):
    def __init__(self, pay=5, days=1):
        super().__init__(pay, days)


def table(env, **overrides):
    return config("q_learning", env, total_steps=60, env__num_envs=2, eval__every=20, **overrides)


def made(env, render_mode=None, **settings):
    section = objects.with_objects_named({"id": env, **settings})
    return make_env(EnvConfig(**section), ImportScope(), render_mode)


def test_held_out_data_is_not_replaced_by_the_training_data(caplog, monkeypatch):
    spec = gym.envs.registration.EnvSpec("HeldOut-v0", Stall, kwargs={"pay": 5})
    monkeypatch.setitem(gym.registry, spec.id, spec)
    trained_on = {"id": Stall, "kwargs": {"pay": 1, "days": 2}}
    result = rltrain.fit(table(trained_on, eval__env=partial(Stall, pay=3)))
    assert result.best_score == 6
    assert "is given the run's env.kwargs: days." in caplog.text

    policy = rltrain.load(result.run_dir)
    held_out = [partial(Stall, pay=5), lambda days, pay=5: Stall(pay, days), HeldOut, spec.id]
    for env in held_out:
        assert rltrain.evaluate(policy, 1, env=env).returns == [10]
        assert rltrain.evaluate(policy, 1, overrides={"eval.env.id": env}).returns == [10]
    assert rltrain.evaluate(policy, 1, env=HeldOut, overrides={"env.kwargs.pay": 7}).returns == [14]


def test_naming_the_same_function_again_keeps_its_kwargs():
    env = {"id": "market:make", "kwargs": {"pay": 1}}
    assert vary(Document({"env": env}), {"env": "market:make"}, ImportScope()).values["env"] == env


@pytest.mark.parametrize("overrides", [{"env": {}}, {"env": None}, {"env.kwargs": {}}])
def test_only_an_override_of_the_id_vouches_for_a_function(overrides):
    vary(Document({"env": {"id": "theirs:make"}}), overrides, scope := ImportScope())
    assert not scope.named_by_user


def test_a_process_remembers_what_it_was_given_while_that_is_unchanged():
    settings = {}
    run = table(Stall, eval__env=lambda: Stall(2)) | {"env": lambda: Stall(**settings)}
    rltrain.fit(run, out="run", callback=stop_after(30))
    assert rltrain.resume("run").best_score == 2
    policy, own = rltrain.load("run"), {"eval.env": None}
    assert rltrain.evaluate(policy, 1).returns == [2]
    assert rltrain.evaluate(policy, 1, overrides=own).returns == [0]

    settings["pay"] = 9
    with pytest.raises(rltrain.InputError, match="env= from Python"):
        rltrain.evaluate(policy, 1, overrides=own)
    with pytest.raises(rltrain.InputError, match="different run"):
        rltrain.fit(run, out="run", resume=True)
    objects._given.clear()
    with pytest.raises(rltrain.InputError, match=r"again as the override eval\.env"):
        rltrain.resume("run", {"total_steps": 80}, env=lambda: Stall(9))


def test_an_object_with_a_history_is_copied_and_no_copy_is_kept():
    before = fingerprint(stall := Stall())
    stall.history.append(1)
    assert fingerprint(stall) != before
    assert true_copy(stall).history == [1]

    fingerprint(copy := true_copy(Stall()))
    copy.history.append(np.zeros(1))
    entry = weakref.ref(copy.history[0])
    del copy
    gc.collect()
    assert entry() is None


def test_filling_a_cache_does_not_change_a_digest():
    loaded = {}

    def make(name="prices"):
        loaded[name] = 3
        return Stall(loaded[name])

    before = fingerprint(make)
    make()
    assert fingerprint(make) == before


def test_a_plain_word_is_a_path_only_under_a_key_that_says_so(tmp_path):
    (folder := tmp_path / "project" / "train").mkdir(parents=True)
    words = dict.fromkeys(["dataset", "data", "direction", "profile"], "train")
    paths = dict.fromkeys(["path", "data_dir", "priceFile", "filename"], "train")
    found = as_objects(words | paths, ImportScope((folder.parent,)), "env.kwargs")
    assert {key for key, text in found.items() if Path(text) == folder} == paths.keys()


def test_a_class_has_a_spec():
    spec = made(Stall, kwargs={"pay": 2}).unwrapped.spec
    assert (spec.id, spec.kwargs) == ("Stall", {"pay": 2})


def test_a_longer_time_limit_replaces_the_one_that_a_function_sets():
    env = made(lambda: gym.wrappers.TimeLimit(Stall(days=20), 2), max_episode_steps=4)
    env.reset()
    assert [env.step(0)[3] for _ in range(4)] == [False, False, False, True]


def test_a_lent_object_is_given_back_as_it_was(caplog):
    lent = gym.wrappers.TimeLimit(Stall(), 2)
    lent.lock = threading.Lock()
    with made(lent, "rgb_array", max_episode_steps=4):
        assert lent.render_mode == "rgb_array"
    assert (lent.render_mode, lent._max_episode_steps) == (None, 2)
    assert "own limit of 2 steps" in caplog.text
