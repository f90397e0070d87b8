"""A run's folder is renamed, edited or damaged, and nothing that was trained is lost."""

import errno
import fcntl
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import config, final_state, logged_steps, metric_rows, same_arrays, stop_after, weights

import rltrain
from rltrain import InputError, RunFailed
from rltrain.algorithms.registry import ALGORITHMS
from rltrain.algorithms.settings.value_based import QLearningSettings
from rltrain.config.overrides import merge
from rltrain.envs import twins

RUN = config(
    "q_learning",
    {"id": "FrozenLake-v1", "kwargs": {"is_slippery": False}},
    total_steps=20_000,
    log__every=1000,
    checkpoint__every=4000,
    eval={"every": 2000, "episodes": 2},
)
PAYS = """
import os
import gymnasium as gym

class Pays(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, folder=None):
        if folder:
            os.chdir(folder)

    def reset(self, *, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        return 0, {reward}, True, False, {{}}
"""


def own_task(reward, **kwargs):
    """As after an edit, in a new process."""
    Path("pays.py").write_text(PAYS.format(reward=reward))
    sys.modules.pop("pays", None)
    env = {"id": "pays:Pays", "kwargs": kwargs}
    return config("q_learning", env, total_steps=200, eval={"every": 50, "episodes": 1})


@pytest.fixture(autouse=True)
def _forgetting_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("pays", None)


@pytest.fixture
def unbroken():
    return final_state(rltrain.fit(RUN, out="unbroken").run_dir)


def halfway():
    return rltrain.fit(RUN, out="run", callback=stop_after(10_000))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_follows_its_renamed_folder_and_leaves_the_old_name_alone(unbroken):
    theirs = {}

    def rename(progress):
        if progress.steps >= 6000 and not theirs:
            Path("run").rename("renamed")
            shutil.copytree("unbroken", "run")
            theirs.update(contents("run"))

    result = rltrain.fit(RUN, out="run", callback=rename)
    assert contents("run") == theirs
    assert result.run_dir == Path("renamed").absolute()
    assert same_arrays(final_state("renamed"), unbroken)
    assert rltrain.resume("renamed").steps == 20_000


def test_a_run_whose_folder_is_removed_stops():
    def remove(progress):
        if progress.steps >= 6000:
            shutil.rmtree("run", ignore_errors=True)

    with pytest.raises(RunFailed, match="run was removed"):
        rltrain.fit(RUN, out="run", callback=remove)
    assert not Path("run").exists()


@pytest.mark.parametrize("out", ["run", None])
def test_an_environment_that_changes_the_working_folder_does_not_move_the_run(out, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    task = own_task("float(action)", folder=str(elsewhere))
    stopped = rltrain.fit(task, out=out, callback=stop_after(100))
    os.chdir(tmp_path)
    assert rltrain.resume(stopped.run_dir.relative_to(tmp_path)).steps == 200
    assert not any(elsewhere.iterdir())


def test_an_evaluated_best_stays_when_evaluation_is_switched_off():
    before = rltrain.fit(RUN, out="run")
    after = rltrain.resume("run", {"total_steps": 30_000, "eval.every": 0})
    assert after.best_return == before.best_return
    assert int(rltrain.load("run").agent.steps) <= 20_000 < weights("run")["steps"]


@pytest.mark.parametrize("name", ["run.json", "config.yaml"])
@pytest.mark.parametrize("damage", [lambda path: path.write_text(""), Path.unlink])
def test_intact_checkpoints_are_enough_to_go_on(name, damage, unbroken, caplog):
    folder = halfway().run_dir
    damage(Path(folder, name))
    assert rltrain.load(folder).act(0) in range(4)
    assert rltrain.fit(RUN, out=folder, resume=True).status == "completed"
    assert f"{folder}/{name}" in caplog.text
    assert same_arrays(final_state(folder), unbroken)
    assert Path(folder, "config.yaml").read_text() == Path("unbroken/config.yaml").read_text()


def test_logs_that_were_cut_go_on_from_their_last_whole_row(caplog):
    halfway()
    for path in (Path("run/metrics.jsonl"), *Path("run").glob("events*")):
        os.truncate(path, path.stat().st_size - 20)
    rltrain.resume("run")
    assert logged_steps("run") == [n for n in range(1000, 20_001, 1000) if n != 10_000]
    assert "metrics.jsonl was cut short" in caplog.text


def test_an_edit_of_config_yaml_counts_as_an_override():
    rltrain.fit(RUN, out="run")
    file = Path("run/config.yaml")
    text = file.read_text()
    file.write_text(text.replace("seed: 0", "seed: 7"))
    with pytest.raises(InputError, match=r"seed cannot change.*run/config\.yaml"):
        rltrain.resume("run")
    file.write_text(text.replace("total_steps: 20000", "total_steps: 24k"))
    assert rltrain.resume("run").steps == 24_000


def test_lifting_stop_at_lets_a_run_go_on():
    stopped = rltrain.fit(RUN, {"eval.stop_at": 0}, out="run")
    assert (stopped.status, stopped.steps) == ("completed", 2000)
    assert rltrain.resume("run").steps == 2000
    assert rltrain.resume("run", {"eval.stop_at": None}).steps == 20_000


def test_a_requeued_job_keeps_its_settings_when_a_default_moves(unbroken, monkeypatch):
    halfway()
    usual = QLearningSettings.defaults
    monkeypatch.setattr(
        QLearningSettings,
        "defaults",
        lambda self, task: merge(usual(self, task), {"params": {"gamma": 0.5}}),
    )
    rltrain.fit(RUN, out="run", resume=True)
    assert same_arrays(final_state("run"), unbroken)


def test_a_setting_that_was_written_and_is_now_left_out_makes_another_run():
    rltrain.fit(RUN, {"params.gamma": 0.5}, out="run", callback=stop_after(0))
    with pytest.raises(InputError, match=r"its params\.gamma is 0\.5"):
        rltrain.fit(RUN, out="run", resume=True)


def test_after_an_edit_of_the_environment_the_best_is_chosen_on_the_new_version(caplog):
    assert rltrain.fit(own_task("10.0 * action"), out="run").best_return == 10
    own_task("1.0 - action")
    assert rltrain.resume("run").best_return == 10
    assert "(pays) changed after" in caplog.text
    result = rltrain.resume("run", {"total_steps": 4000, "eval.every": 1000})
    assert "(pays) changed since step 200" in caplog.text
    assert result.best_return == rltrain.evaluate(rltrain.load("run"), 1).mean == 1
    assert rltrain.load("run/checkpoints/best-until-0000000200.safetensors").act(0) == 1
    assert json.loads(Path("run/run.json").read_text())["source_changed_at"] == 200


def test_resuming_with_another_starting_policy_is_refused():
    first, second = (rltrain.fit(RUN, {"seed": seed}).run_dir for seed in (1, 2))
    rltrain.fit(RUN, out="run", init_from=first, callback=stop_after(4000))
    for out, start in (("run", second), (first, second)):
        with pytest.raises(InputError, match="did not start from"):
            rltrain.fit(RUN, {"seed": int(out == first)}, out=out, init_from=start, resume=True)
    assert rltrain.fit(RUN, out="run", init_from=first, resume=True).status == "completed"


def test_the_best_is_never_worse_than_the_policy_that_a_run_started_from():
    start = rltrain.fit(own_task("float(action)"))
    result = rltrain.fit(own_task("float(action) - 9"), {"total_steps": 4}, init_from=start.run_dir)
    first = metric_rows(result.run_dir)[0]
    assert (first["step"], first["eval/return"], result.best_return) == (0, -8, -8)


def test_sac_takes_its_temperature_along_and_saves_only_the_replay_that_it_has():
    run = config("sac", "Pendulum-v1", total_steps=1500, network__hidden=[8], params__batch_size=8)
    trained = rltrain.fit(run, out="run", callback=stop_after(1200))
    assert sum(map(len, contents("run").values())) < 1e6
    rltrain.resume("run")
    assert same_arrays(final_state("run"), final_state(rltrain.fit(run).run_dir))

    def first_temperature(**params):
        started = rltrain.fit(
            run, {"params": params}, init_from=trained.run_dir, callback=stop_after(0)
        )
        return np.exp(final_state(started.run_dir)["agent/log_temperature"])

    assert first_temperature() == np.exp(final_state("run")["agent/log_temperature"])
    assert first_temperature(temperature=0.25) == pytest.approx(0.25)


def test_a_callback_can_tell_what_is_new():
    seen = []
    rltrain.fit(RUN, callback=lambda now: seen.append(now.new_metrics.get("eval/return")))
    assert len(seen) > len([score for score in seen if score is not None]) == 10


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_run_resumes_or_names_its_lock(code, monkeypatch):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    halfway()
    monkeypatch.setattr(fcntl, "flock", flock)
    rltrain.resume("run", callback=stop_after(14_000))
    Path("run/.lock").write_text("4242\nanother-host\n")
    with pytest.raises(InputError, match=r"delete run/\.lock"):
        rltrain.resume("run")
    Path("run/.lock").unlink()
    assert rltrain.resume("run").status == "completed"


def test_a_seed_whose_run_json_was_emptied_stays_in_its_group():
    for seed in (0, 1):
        rltrain.fit(RUN, {"seed": seed}, out=f"runs/{seed}")
    Path("runs/1/run.json").write_text("")
    assert [group["runs"] for group in rltrain.compare(["runs"]).to_json()["groups"]] == [2]


def test_an_edit_of_ones_own_algorithm_is_noticed_too(caplog):
    def own_algorithm(summary):
        Path("pays.py").write_text(
            "import rltrain\nfrom rltrain.algorithms.random import UniformRandom\n"
            f"rltrain.register('pays', UniformRandom, summary={summary!r})"
        )
        sys.modules.pop("pays", None)

    own_algorithm("before")
    rltrain.fit(config("pays:pays", "FrozenLake-v1", total_steps=32), out="run")
    own_algorithm("after")
    rltrain.resume("run", {"eval.episodes": 200})
    del ALGORITHMS["pays"]
    assert "(pays) changed after" in caplog.text
    assert "eval.episodes stays as it was" in caplog.text


def test_a_run_that_lost_its_twin_goes_on_hosted(monkeypatch, caplog):
    halfway()
    monkeypatch.setattr(twins, "_TWINS", {})
    result = rltrain.resume("run", {"total_steps": 10_200})
    assert (result.environment, result.steps) == ("hosted", 10_200)
    assert "new, hosted episodes" in caplog.text
