"""What the first release wrote opens, acts the same, and goes on as it would have."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import REPOSITORY, final_state, logged_steps, metric_rows, same_arrays, stop_after

import rltrain
from rltrain import InputError

FIXTURES = REPOSITORY / "tests" / "fixtures" / "format1"
MODULES = [FIXTURES]


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_a_run_opens_and_resumes(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    shutil.copytree(FIXTURES / name, "run")
    policy = rltrain.load("run/checkpoints/best.safetensors")
    assert policy.value(expected["observation"]) == pytest.approx(expected["value"], rel=1e-4)
    assert np.ravel(policy.act(expected["observation"])) == pytest.approx(
        expected["action"], rel=1e-4
    )
    saved, rows = final_state("run"), metric_rows("run")
    rltrain.resume("run", callback=stop_after(0))
    assert same_arrays(final_state("run"), saved)
    assert rltrain.resume("run").status == "completed"
    assert metric_rows("run")[: len(rows)] == rows
    assert logged_steps("run")[-1] == 256


@pytest.mark.parametrize("name", ["table", "sac", "pixels", "thumbnail", "hosted"])
def test_a_requeued_job_ends_as_it_would_have(name, caplog):
    expected = np.load(FIXTURES / "expected" / f"{name}.npz")
    observations = expected["observations"]
    shutil.copytree(FIXTURES / name, "run")
    policy = rltrain.load("run", import_paths=MODULES)
    assert np.allclose([policy.act(seen) for seen in observations], expected["actions"], atol=1e-5)
    assert np.allclose(list(map(policy.value, observations)), expected["values"], 1e-4, 1e-5)

    began_with = FIXTURES / "configs" / f"{name}.yaml"
    result = rltrain.fit(began_with, out="run", resume=True, import_paths=MODULES)
    assert result.status == "completed"
    assert "new episode" not in caplog.text
    final = rltrain.load("run", last=True, import_paths=MODULES)
    assert np.allclose(list(map(final.value, observations)), expected["final_values"], 2e-3, 1e-4)
    assert len(rltrain.evaluate(final, 2).returns) == 2


def test_a_setting_that_the_user_wrote_is_still_held_against_the_run():
    shutil.copytree(FIXTURES / "sac", "run")
    without_its_params = {"algorithm": "sac", "env": "Pendulum-v1", "network": {"hidden": [8]}}
    with pytest.raises(InputError, match=r"different run: its params\.batch_size is 8"):
        rltrain.fit(without_its_params, out="run", resume=True)


@pytest.mark.parametrize("name", ["sac", "pixels"])
def test_a_policy_starts_a_new_run_with_the_same_values(name):
    expected = np.load(FIXTURES / "expected" / f"{name}.npz")
    config = FIXTURES / "configs" / f"{name}.yaml"
    started = rltrain.fit(config, init_from=FIXTURES / name, callback=stop_after(0))
    values = list(map(rltrain.load(started.run_dir).value, expected["observations"]))
    assert np.allclose(values, expected["values"], 1e-4, 1e-5)


def test_a_runs_config_still_fits_and_its_runs_compare_as_one():
    shutil.copytree(FIXTURES / "ppo", "run")
    runs = [
        rltrain.fit(Path("run/config.yaml"), {"seed": seed}, out=out, resume=True).run_dir
        for seed, out in enumerate(("run", "new"))
    ]
    assert [group["runs"] for group in rltrain.compare(runs).to_json()["groups"]] == [2]
