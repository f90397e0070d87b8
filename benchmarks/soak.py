"""Kill, signal, rename and unplug runs at random, resume them, and check that nothing shows it.

python -m benchmarks.soak [--kills N] [--seed S]
"""

import itertools
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import typer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rltrain.runs.atomic import PARTIAL_PREFIX
from rltrain.runs.checkpoints import Checkpoints
from rltrain.runs.folder import RunFolder

COMMON = "total_steps=16384 checkpoint.every=1024 eval.every=4096 eval.episodes=2"
RUNS = (
    f"dqn_cartpole {COMMON} params.prioritized=true params.buffer_size=20000",
    f"ppo_cartpole {COMMON} env.compiled=false env.normalize_obs=true",
    f"ppo_cartpole {COMMON} env.workers=2",
)
KILLS_PER_RUN = 10
SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


def launch(arguments: str, folder: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "rltrain", "fit", *arguments.split()]
    return subprocess.Popen(
        [*command, "--out", folder, "--resume"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def finish(arguments: str, folder: Path) -> tuple:
    """All that must be the same however often the run was killed."""
    process = launch(arguments, folder)
    output = process.communicate()[0].decode()
    if process.returncode:
        raise SystemExit(f"fit {arguments} failed:\n{output}")
    run = RunFolder(folder)
    state = Checkpoints(run).newest_state()
    assert state is not None
    arrays = state.read_under("variables/") | state.read_under("best/")
    events = EventAccumulator(str(folder), {"scalars": 0}, purge_orphaned_data=False).Reload()
    return (
        {name: np.asarray(array).tobytes() for name, array in arrays.items()},
        [json.loads(row)["step"] for row in run.metrics_file.read_text().splitlines()],
        [event.step for event in events.Scalars("seconds")],
    )


def kill_once(arguments: str, folder: Path, rng: random.Random) -> list[str]:
    """What was done to the run: nothing that counts, if it finished first."""
    process, done, place = launch(arguments, folder), [], folder
    assert process.stdout is not None

    def is_saving() -> bool:
        with suppress(OSError):
            return any(place.glob(f"checkpoints/{PARTIAL_PREFIX}{process.pid}-*"))
        return False

    def wait_for(condition: Callable[[], bool]) -> None:
        while process.poll() is None and not condition():
            time.sleep(0.0005)

    aim = rng.choice(["start-up", "training", "training", "a save", "a save"])
    if rng.random() < 0.3:
        process.stdout.close()
        done.append("closed pipes")
    if aim == "start-up":
        time.sleep(rng.uniform(0, 4))
    else:
        # Every run writes a checkpoint file soon after it starts or resumes.
        wait_for(is_saving)
        if process.poll() is None and rng.random() < 0.3:
            place = folder.rename(folder.with_suffix(".renamed"))
            folder.mkdir()  # as if another run had taken the name
            done.append("renames")
        time.sleep(rng.uniform(0, 0.25))
    if aim == "a save":
        wait_for(is_saving)
        time.sleep(rng.uniform(0, 0.002))
    number = signal.SIGKILL if aim == "start-up" or rng.random() < 0.6 else rng.choice(SIGNALS)
    signal_job(process, number)
    status = process.wait()
    process.stdout.close()
    if status not in (0, -number if number == signal.SIGKILL else 128 + number):
        raise SystemExit(f"fit {arguments} exited with {status} after {[*done, number.name]}")
    landed = "a save" if is_saving() else aim.replace("a save", "training")
    if place != folder:
        folder.rmdir()  # which fails if the run wrote anything there
        place.rename(folder)
    done.append(f"kills in {landed}" if number == signal.SIGKILL else "signals to every process")
    return done if status else []


def signal_job(process: subprocess.Popen, number: signal.Signals) -> None:
    """As a scheduler does. SIGKILL is for the trainer alone, whose workers must follow it."""
    with suppress(psutil.NoSuchProcess):
        trainer = psutil.Process(process.pid)
        workers = [] if number == signal.SIGKILL else trainer.children(recursive=True)
        for member in (*workers, trainer):
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)


def main(kills: int = 100, seed: int = 0) -> None:
    rng, landed = random.Random(seed), []
    with tempfile.TemporaryDirectory() as scratch:
        unbroken: dict[str, tuple] = {}
        for number, arguments in enumerate(itertools.cycle(RUNS)):
            if arguments not in unbroken:
                unbroken[arguments] = finish(arguments, Path(scratch, f"unbroken-{number}"))
            folder = Path(scratch, str(number))
            for _ in range(min(KILLS_PER_RUN, kills - len(landed))):
                if not (done := kill_once(arguments, folder, rng)):
                    break
                landed.append(done)
            if finish(arguments, folder) != unbroken[arguments]:
                raise SystemExit(f"fit {arguments} ended differently after {landed}")
            if len(landed) == kills:
                break
    counts = sorted(Counter(itertools.chain(*landed)).items())
    events = ", ".join(f"{count} {event}" for event, count in counts)
    print(f"{kills} stops ({events}) over {number + 1} runs: each ended as the unbroken run did.")


if __name__ == "__main__":
    typer.run(main)
