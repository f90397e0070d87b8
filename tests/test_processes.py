"""Signals, kills, locks and the compile cache, across real processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import (
    COMMAND,
    REPOSITORY,
    WITH_PROBES,
    cli,
    cli_json,
    config,
    probe,
    same_arrays,
    weights,
)

from rltrain.config import yaml_text
from rltrain.runs.folder import RunFolder

QUICK = ["q_learning_frozenlake", "total_steps=2000"]


@pytest.fixture
def launch():
    started = []

    def start(*arguments, env=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | WITH_PROBES | (env or {})
        started.append(subprocess.Popen([*COMMAND, *arguments, "--json"], env=environment, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_endless_rollout(launch, **overrides):
    """A run that is minutes from its first update, once it has saved at least once."""
    run = config(
        "ppo",
        probe("Counter", pause=0.01),
        params__rollout_steps=20_000,
        checkpoint__seconds=0.2,
        **overrides,
    )
    Path("c.yaml").write_text(yaml_text.dump(run))
    process = launch("fit", "c.yaml", "--out", "run")
    wait_for(lambda: list(Path("run/checkpoints").glob("state-*")))
    return process


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_in_mid_rollout_and_leaves_no_process(launch, number, status):
    process = start_endless_rollout(launch, env__workers=2)
    workers = psutil.Process(process.pid).children()
    process.send_signal(number)
    output, messages = process.communicate(timeout=60)
    result = json.loads(output)
    assert (process.returncode, result["status"], result["updates"]) == (status, "interrupted", 0)
    assert Path(f"run/checkpoints/state-{result['steps']:010d}.safetensors").exists()
    assert "rltrain resume run" in messages
    assert len(workers) == 2 and not any(worker.is_running() for worker in workers)


def test_a_second_ctrl_c_exits_even_from_a_stuck_step(launch):
    run = config(
        "ppo", probe("Counter", fault="hang", at=200), checkpoint__every=128, env__num_envs=1
    )
    Path("c.yaml").write_text(yaml_text.dump(run))
    process = launch("fit", "c.yaml", "--out", "run")
    wait_for(Path("hanging").exists)
    process.send_signal(signal.SIGINT)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert weights("run")["steps"] == 128


def test_a_signal_during_start_up_leaves_a_run_that_resumes(launch):
    process = launch("fit", *QUICK, "--out", "run")
    process.stderr.readline()
    process.terminate()
    assert process.wait(60) == 143
    assert cli_json("resume", "run")["steps"] == 2000


def test_a_live_run_is_locked_and_a_killed_one_is_recognised(launch):
    process = start_endless_rollout(launch)
    assert "in use" in cli("resume", "run", status=2).stderr
    assert RunFolder("run").status() == "running"
    process.kill()
    process.wait()
    assert RunFolder("run").status() == "killed"


def test_a_dead_worker_fails_the_run(launch):
    process = start_endless_rollout(launch, env__workers=2)
    victim, other = psutil.Process(process.pid).children()
    victim.kill()
    _, messages = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "worker died (signal 9)" in messages
    assert not other.is_running()


def test_simultaneous_runs_get_their_own_folders_and_compile_once(launch, tmp_path):
    env = {
        "RLTRAIN_CACHE_DIR": str(tmp_path / "cache"),
        "XLA_FLAGS": f"--xla_dump_to={tmp_path}/dump",
    }
    processes = [
        launch("fit", *QUICK, f"seed={seed}", f"params.gamma=0.{seed}", env=env)
        for seed in range(4)
    ]
    assert len({json.loads(process.communicate()[0])["run_dir"] for process in processes}) == 4
    (entry,) = tmp_path.glob("cache/programs/*.safetensors")
    assert entry.parent.stat().st_mode & 0o077 == 0

    def compiles(out):
        for dumped in tmp_path.glob("dump/*"):
            dumped.unlink()
        cli("fit", *QUICK, "--out", out, env=env)
        return bool(list(tmp_path.glob("dump/*before_optimizations*")))

    assert not compiles("warm")
    # A damaged entry costs a recompile and nothing else.
    os.truncate(entry, entry.stat().st_size // 2)
    assert compiles("damaged")
    assert same_arrays(weights("damaged"), weights("warm"))


def test_a_short_soak_of_kills():
    soak = [sys.executable, "-m", "benchmarks.soak", "--kills", "4", "--seed", "1"]
    done = subprocess.run(soak, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4 stops" in done.stdout
