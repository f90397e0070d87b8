"""Kill runs at random moments, resume them, and check that nothing shows it.

python -m benchmarks.soak [--kills N] [--seed S]
"""

import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rltrain.runs.atomic import PARTIAL_PREFIX
from rltrain.runs.checkpoints import Checkpoints
from rltrain.runs.folder import RunFolder

COMMON = "total_steps=16384 checkpoint.every=1024 eval.every=4096 eval.episodes=2"
RUNS = (
    f"dqn_cartpole {COMMON} params.prioritized=true params.buffer_size=20000",
    f"ppo_cartpole {COMMON} env.compiled=false env.normalize_obs=true",
)
KILLS_PER_RUN = 10


def launch(arguments: str, folder: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "rltrain", "fit", *arguments.split()]
    return subprocess.Popen(
        [*command, "--out", folder, "--resume", "-q"], stdout=subprocess.DEVNULL
    )


def finish(arguments: str, folder: Path) -> tuple:
    """All that must be the same however often the run was killed."""
    if launch(arguments, folder).wait():
        raise SystemExit(f"fit {arguments} failed")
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


def kill_once(arguments: str, folder: Path, rng: random.Random) -> str | None:
    """Where the kill landed, or None if the run finished first."""
    process = launch(arguments, folder)
    partial_files = f"checkpoints/{PARTIAL_PREFIX}{process.pid}-*"

    def wait_for(condition: Callable[[], bool]) -> None:
        while process.poll() is None and not condition():
            time.sleep(0.0005)

    aim = rng.choice(["start-up", "training", "training", "a save", "a save"])
    if aim == "start-up":
        time.sleep(rng.uniform(0, 4))
    else:
        # Every run writes a checkpoint file soon after it starts or resumes.
        wait_for(lambda: any(folder.glob(partial_files)))
        time.sleep(rng.uniform(0, 0.25))
    if aim == "a save":
        wait_for(lambda: any(folder.glob(partial_files)))
        time.sleep(rng.uniform(0, 0.002))
    process.kill()
    if process.wait() > 0:
        raise SystemExit(f"fit {arguments} failed by itself")
    if process.returncode == 0:
        return None
    return "a save" if any(folder.glob(partial_files)) else aim.replace("a save", "training")


def main(kills: int = 100, seed: int = 0) -> None:
    rng, landed = random.Random(seed), []
    with tempfile.TemporaryDirectory() as scratch:
        unbroken: dict[str, tuple] = {}
        for number, arguments in enumerate(itertools.cycle(RUNS)):
            if arguments not in unbroken:
                unbroken[arguments] = finish(arguments, Path(scratch, f"unbroken-{number}"))
            folder = Path(scratch, str(number))
            for _ in range(min(KILLS_PER_RUN, kills - len(landed))):
                if (place := kill_once(arguments, folder, rng)) is None:
                    break
                landed.append(place)
            if finish(arguments, folder) != unbroken[arguments]:
                raise SystemExit(f"fit {arguments} ended differently after kills in {landed}")
            if len(landed) == kills:
                break
    places = ", ".join(f"{landed.count(place)} in {place}" for place in sorted(set(landed)))
    print(f"{kills} kills ({places}) over {number + 1} runs: each ended as the unbroken run did.")


if __name__ == "__main__":
    typer.run(main)
