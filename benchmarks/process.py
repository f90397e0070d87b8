"""Time whole processes from the outside, and watch their memory."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
# Listing a process tree takes CPU time from the run that is being timed, so do it seldom.
SAMPLE_SECONDS = 0.2


class RunFailed(Exception):
    """A timed command gave no result."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_bytes: int
    outputs: list[str]


class MemoryWatch(threading.Thread):
    """Samples the summed resident memory of everything that this process has started."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.peak_bytes = 0
        self.finished = threading.Event()

    def run(self) -> None:
        while not self.finished.wait(SAMPLE_SECONDS):
            total = 0
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    total += child.memory_info().rss
            self.peak_bytes = max(self.peak_bytes, total)


def time_command(command: Sequence[str], env: Mapping[str, str], copies: int = 1) -> Timed:
    """Run copies of a command side by side, in the repository's root, until the last one ends."""
    with ExitStack() as stack:
        watch = MemoryWatch()
        watch.start()
        stack.callback(watch.finished.set)

        start = time.perf_counter()
        runs = []
        for _ in range(copies):
            # Files, not pipes: a full pipe would stall the copy that is not being read.
            out, err = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2))
            process = subprocess.Popen(
                command, cwd=ROOT, env={**os.environ, **env}, stdout=out, stderr=err
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            runs.append((process, out, err))
        for process, _, _ in runs:
            process.wait()
        seconds = time.perf_counter() - start

        outputs = []
        for process, out, err in runs:
            out.seek(0)
            err.seek(0)
            if process.returncode:
                raise RunFailed(
                    f"`{' '.join(command)}` exited with {process.returncode}:\n{err.read()[-2000:]}"
                )
            outputs.append(out.read())
        return Timed(seconds, watch.peak_bytes, outputs)
