"""The Ray actor: a local worker on a cluster's node, training in a scratch folder."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from rltrain.config.imports import ImportScope
from rltrain.experiments.home import Home
from rltrain.experiments.workers.jobs import Job
from rltrain.experiments.workers.local_worker import LocalWorker
from rltrain.experiments.workers.run_copy import Files, Listing
from rltrain.runs import command_line
from rltrain.training.results import FitResult, Progress

News = tuple[Progress | FitResult, Listing]


class RayActor:
    """The run waits between calls, so its files are read while nothing writes them."""

    def __init__(self) -> None:
        command_line.hide()  # Ray's own
        self._worker = LocalWorker()
        self._scratch = Path(tempfile.mkdtemp(prefix="rltrain-ray-"))
        self._files = Files(self._scratch / "run")

    def clear(self) -> None:
        shutil.rmtree(self._files.run.path, ignore_errors=True)

    def append(self, name: str, piece: bytes) -> None:
        path = self._files.run.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(piece)

    def listing(self) -> Listing:
        return self._files.listing()

    def read(self, name: str, offset: int) -> bytes:
        return self._files.read(name, offset)

    def begin(self, job: Job) -> News:
        # The user's modules were shipped to the working folder.
        home = Home.at(self._scratch, Path.cwd())
        here = replace(job, home=home, place=Path("run"), scope=ImportScope())
        return self._worker.begin(here), self.listing()

    def proceed(self, keep_going: bool) -> News:
        return self._worker.proceed(keep_going), self.listing()

    def close(self) -> None:
        self._worker.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
