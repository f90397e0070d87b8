"""Sweeps on this machine: the same runs as `fit`, whatever is killed on the way."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import REPOSITORY, cli, cli_json, config
from sweep_helpers import LENGTHS, Project, fingerprint, outcome, statuses, wait_until

import rltrain
from rltrain.cli.live_view import showing
from rltrain.cli.progress import describe_tuning
from rltrain.experiments.sweep import sweep
from rltrain.experiments.tuning.standings import Tuning
from rltrain.experiments.workers import local_worker
from rltrain.runs.folder import RunFolder
from rltrain.training.results import Progress


@pytest.fixture
def project():
    return Project()


def test_runs_in_a_reused_worker_equal_fit_alone_and_a_failure_stops_no_other(project):
    command = ("sweep", project.config, "env.kwargs.bonus=-1,0", "--seeds", 2, "--jobs", 1)
    document = cli_json(*command, "--out", "out", status=1)
    assert statuses(document) == ["failed", "completed"] * 2
    assert "ValueError: [red]negative bonus" in document["runs"][0]["error"]
    assert len({pid for pid, _ in project.trainers()}) == 1
    project.assert_same_as_fit_alone(document["runs"][1::2])


def test_networks_trained_side_by_side_equal_fit_alone(project):
    settings = {"algorithm": "ppo", "env": "CartPole-v1", "total_steps": 2048, "eval": {"every": 0}}
    project.config.write_text(yaml.safe_dump(settings))
    command = ("sweep", project.config, "params.learning_rate=1e-3,1e-4", "--seeds", 2, "--jobs", 2)
    runs = cli_json(*command, "--out", "out")["runs"]
    project.assert_same_as_fit_alone(runs)

    before = fingerprint("out")
    table = cli(*command, "--out", "out", env={"PYTHONPROFILEIMPORTTIME": "1", "COLUMNS": "200"})
    assert "learning_rate=0.001" in table.stdout
    assert "tensorflow" not in table.stderr
    refusal = cli(*command, "params.gamma=0.5", "--out", "out", status=2)
    assert "holds a different run" in refusal.stderr
    assert fingerprint("out") == before


def test_a_killed_worker_fails_one_run_which_the_rerun_completes(project):
    command = ("sweep", project.config, LENGTHS, "--jobs", 1, "--out", "out")
    with project.held(5, *command) as running:
        os.kill(project.trainers()[-1][0], signal.SIGKILL)
        status, document = outcome(running)
    assert (status, statuses(document)) == (1, ["completed", "failed", "completed"])
    first, killed, _ = document["runs"]
    assert "signal 9" in RunFolder(killed["run_dir"]).read_record()["error"]
    finished = fingerprint(first["run_dir"])
    project.assert_same_as_fit_alone(cli_json(*command)["runs"])
    assert fingerprint(first["run_dir"]) == finished


def test_a_sweep_that_is_stopped_and_killed_leaves_no_process_and_can_be_completed(project):
    command = ("sweep", project.config, LENGTHS, "--jobs", 1, "--out", "out")
    with project.held(4, *command) as running:
        running.send_signal(signal.SIGINT)
        status, document = outcome(running)
    assert (status, statuses(document)) == (130, ["interrupted"] * 3)
    saved = document["runs"][0]
    assert saved["steps"] > 250
    assert Path(saved["run_dir"], f"checkpoints/state-{saved['steps']:010d}.safetensors").exists()
    project.assert_no_trainer_is_left()

    with project.held(5, *command) as running:
        assert "in use by a running rltrain" in cli(*command, status=2).stderr
        running.kill()
        project.assert_no_trainer_is_left()
    finished = fingerprint(saved["run_dir"])
    project.assert_same_as_fit_alone(cli_json(*command)["runs"])
    assert fingerprint(saved["run_dir"]) == finished


SIMULATOR = """
import multiprocessing
step = Corridor.step

def simulate(desk):
    with open(desk / "trainers", "a") as file:
        print(os.getpid(), __file__, file=file)
    time.sleep(40)

def step_beside_a_simulator(self, action):
    if self.steps == 100:
        multiprocessing.get_context("fork").Process(target=simulate, args=[self.desk]).start()
    return step(self, action)

Corridor.step = step_beside_a_simulator
"""


@pytest.mark.parametrize("victim", ["worker", "sweep"])
def test_a_process_that_the_environment_forked_ends_with_its_worker(project, victim):
    module = min(project.folder.glob("*.py"))
    module.write_text(module.read_text() + SIMULATOR)
    with project.held(4, "sweep", project.config, "--out", "out") as running:
        os.kill(project.trainers()[0][0] if victim == "worker" else running.pid, signal.SIGKILL)
        assert running.wait(20) == (1 if victim == "worker" else -signal.SIGKILL)
        project.assert_no_trainer_is_left()
    status = "failed" if victim == "worker" else "killed"
    wait_until(lambda: RunFolder("out/walk/seed-0").status() == status, seconds=10)


def test_a_finished_run_stays_finished_when_it_cannot_be_extended():
    lake = config("q_learning", "FrozenLake-v1", total_steps=101, env__num_envs=4)
    done = rltrain.fit(lake, out="out/q_learning_frozenlake-v1/seed-0")
    (run,) = sweep(lake, {"total_steps": [102]}, out="out").runs
    assert "already at step 104" in run.result.error
    assert RunFolder(done.run_dir).status() == "completed"


def test_each_run_gets_its_own_thread_count(project):
    result = sweep(project.config, {"threads": [2, 1]}, seeds=2, jobs=1)
    configs = [RunFolder(run.job.run_dir).config_file.read_text() for run in result.runs]
    assert [yaml.safe_load(text)["threads"] for text in configs] == [2, 1, 2, 1]
    assert len({pid for pid, _ in project.trainers()}) == 2


def test_a_worker_that_has_grown_is_replaced_and_finished_runs_can_be_extended(
    project, monkeypatch
):
    for seed in (0, 1):
        rltrain.fit(project.config, {"seed": seed}, out=f"out/walk/seed-{seed}")
    monkeypatch.setattr(local_worker, "MAX_GROWTH_BYTES", -(2**27))
    result = sweep(project.config, {"total_steps": [900]}, seeds=2, jobs=1, out="out")
    assert [run.result.steps for run in result.runs] == [900, 900]
    assert len({pid for pid, _ in project.trainers()} - {os.getpid()}) == 2


def test_the_live_view_shows_markup_as_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    progress = Progress(Path("[/red]"), 5, 10, 1.0, 1234.0, {"eval/return": 7.5})
    with showing(describe_tuning, quiet=False) as view:
        view(Tuning(Path(), 1, running={0: progress}))
    shown = capsys.readouterr().err
    assert all(text in shown for text in ("[/red]", "1,234 steps/s", "return 7.5"))


def test_the_example_script_trains_every_run_and_reports_a_failure(project):
    def run_script(*overrides):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            [REPOSITORY / "examples/sweep.sh", project.config, "my runs", *overrides],
            env=os.environ | {"PATH": path, "RATES": "0.1 0.5", "SEEDS": "3", "COLUMNS": "200"},
            capture_output=True,
            text=True,
        )

    done = run_script()
    assert done.returncode == 0, done.stderr
    assert "learning_rate=0.5" in done.stdout
    runs = [
        RunFolder(f"my runs/lr-{rate}-seed-3").read_record()
        | {"overrides": {"params.learning_rate": rate, "seed": 3}}
        for rate in (0.1, 0.5)
    ]
    project.assert_same_as_fit_alone(runs)
    assert run_script("params.gamma=7").returncode == 1
