"""However a run is stopped and whatever its environment does: saved, closed, and explained."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, WITH_PROBES, cli, config, metric_rows, same_arrays, weights

import rltrain
from rltrain import RunFailed
from rltrain.config import yaml_text


def troubled(algorithm="q_learning", kwargs=None, **overrides):
    env = {"id": "troubled:Troubled-v0", "kwargs": kwargs or {}, "num_envs": 2}
    return config(algorithm, env, **{"total_steps": 200} | overrides)


def lines(name):
    return Path(name).read_text().split()


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def struck():
    """Starts a fit, and returns it with its descendants once the trouble has come."""
    started = []

    def start(run, prefix=(), **streams):
        Path("c.yaml").write_text(yaml_text.dump(run))
        process = subprocess.Popen(
            [*prefix, *COMMAND, "fit", "c.yaml", "--out", "run", "--json"],
            env=os.environ | WITH_PROBES,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        )
        started.append(process)
        wait_for(lambda: Path("struck").exists() or process.poll() is not None)
        return process, psutil.Process(process.pid).children(recursive=True)

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_signal_to_every_process_saves_closes_slow_copies_and_spares_nohup(struck):
    run = troubled(kwargs={"closing": 0.4}, total_steps=10**9, env__workers=2, env__num_envs=8)
    process, others = struck(run, prefix=["nohup"])
    process.send_signal(signal.SIGHUP)
    for each in (*others, process):
        each.terminate()
    output, messages = process.communicate(timeout=120)
    result = json.loads(output)
    assert (process.returncode, result["status"]) == (143, "interrupted"), messages
    assert weights("run")["steps"] == result["steps"] > 0
    assert sorted(lines("closed")) == sorted(lines("opened"))
    wait_for(lambda: all(map(has_ended, others)))


def test_training_outlasts_its_reader_and_a_hang_up_saves(struck):
    reading, writing = os.pipe()
    os.close(reading)
    run = troubled(kwargs={"chatty": True}, total_steps=10**9)
    process, _ = struck(run, stdout=writing, stderr=writing)
    os.close(writing)
    process.send_signal(signal.SIGHUP)
    assert process.wait(120) == 128 + signal.SIGHUP
    assert weights("run")["steps"] >= 58


@pytest.mark.parametrize(
    ("algorithm", "workers"), [("q_learning", 0), ("q_learning", 2), ("a3c", 0)]
)
def test_a_signal_ends_a_hung_step_and_nothing_is_lost(struck, algorithm, workers):
    run = troubled(algorithm, {"trouble": "hang"}, env__workers=workers, total_steps=1000)
    process, others = struck(run)
    process.send_signal(signal.SIGUSR1)
    output, messages = process.communicate(timeout=120)
    assert process.returncode == 128 + signal.SIGUSR1, messages
    assert "in wait_for_the_simulator" in messages
    assert json.loads(output)["steps"] >= 58
    assert sorted(lines("closed")) == sorted(lines("opened"))
    wait_for(lambda: all(map(has_ended, others)))
    Path("cured").touch()
    assert rltrain.resume("run").status == "completed"
    if algorithm != "a3c":
        assert same_arrays(weights("run"), weights(rltrain.fit(run).run_dir))


def test_a_signal_ends_a_step_that_no_handler_can_interrupt(struck):
    process, _ = struck(troubled(kwargs={"trouble": "deadlock"}))
    process.terminate()
    _, messages = process.communicate(timeout=120)
    assert process.returncode == 143
    assert "pthread_mutex_lock" in messages
    assert weights("run")["steps"] == 58


def test_a_worker_that_hangs_in_c_does_not_outlive_a_killed_run(struck):
    process, _ = struck(troubled(kwargs={"trouble": "hang_with_the_lock"}, env__workers=1))
    others = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    assert others
    wait_for(lambda: all(map(has_ended, others)))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("exit", r"called sys.exit\(\)(.|\n)*troubled.py"),
        ("close", "the licence server is gone"),
        ("mask", "mask that allows nothing.* at step 60"),
        ("no_reward", "the reward None"),
        ("huge_reward", r"reward of -1e\+39"),
    ],
)
def test_a_failure_names_its_cause_and_every_copy_is_closed(trouble, message, workers):
    run = troubled(kwargs={"trouble": trouble}, env__action_mask=True, env__workers=workers)
    with pytest.raises(RunFailed, match=message):
        rltrain.fit(run)
    assert sorted(lines("closed")) == sorted(lines("opened"))


def test_an_exit_at_import_is_a_failure_with_a_json_document():
    Path("leaving.py").write_text("raise SystemExit(0)")
    Path("c.yaml").write_text(yaml_text.dump(config("ppo", "leaving:Gone-v0")))
    done = cli("fit", "c.yaml", "--json", status=1)
    assert json.loads(done.stdout)["status"] == "failed"
    assert "leaving.py" in done.stderr


def test_a_nested_info_key_is_logged_and_a_final_mask_may_be_empty():
    result = rltrain.fit(troubled(env__log_info="shop.sold", env__action_mask=True))
    assert {row.get("train/info/shop.sold") for row in metric_rows(result.run_dir)} == {None, 3}
