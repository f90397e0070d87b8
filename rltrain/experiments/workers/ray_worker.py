"""The handle on a Ray actor. The run's folder goes to it, and comes back at every checkpoint."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from rltrain.config.loading import load_document
from rltrain.errors import InputError
from rltrain.experiments.workers.jobs import Job, Obstructed, WorkerLost
from rltrain.experiments.workers.ray_actor import News, RayActor
from rltrain.experiments.workers.run_copy import PIECE_BYTES, Files, Listing
from rltrain.runs import atomic, own_runs
from rltrain.training.results import FitResult, Progress
from rltrain.training.running import recorded_result

_POLL_SECONDS = 0.2
_CLOSING_SECONDS = 10.0


class RayWorker:
    def __init__(self, cpus: float, module_folders: Sequence[Path]) -> None:
        self._cpus, self._module_folders = cpus, module_folders
        self._actor: Any = None
        self._stopped = False
        self._lock = ExitStack()

    def begin(self, job: Job) -> Progress | FitResult:
        self._job, self._files = job, Files(job.path)
        return self._exchange(self._start)

    def proceed(self, keep_going: bool) -> Progress | FitResult:
        return self._exchange(lambda: self._call("proceed", keep_going and not self._stopped))

    def read(self, name: str, offset: int) -> bytes:
        return self._call("read", name, offset)

    def stop(self) -> None:
        self._stopped = True

    def kill(self) -> None:
        if (actor := self._actor) is not None:
            ray.kill(actor)

    def close(self) -> None:
        self._lock.close()
        if self._actor is not None:
            with suppress(ray.exceptions.RayError):
                ray.get(self._actor.close.remote(), timeout=_CLOSING_SECONDS)
        self._dismiss()

    def _start(self) -> News | None:
        run = self._files.run
        self._actor = self._actor or ray.remote(RayActor).options(num_cpus=self._cpus).remote()
        # A busy cluster may never find room for the actor.
        cleared = self._actor.clear.remote()
        while not (self._stopped or ray.wait([cleared], timeout=_POLL_SECONDS)[0]):
            pass
        if self._stopped:
            self._dismiss()
            return None
        self._job.home.require_in_place()
        self._lock.enter_context(run.locked())
        for folder in (run.path, run.checkpoints):
            atomic.remove_partial_files(folder)
        for name, (size, *_) in self._files.listing().items():
            for offset in range(0, size, PIECE_BYTES):
                self._call("append", name, self._files.read(name, offset))
        self._copied: Listing = self._call("listing")
        return self._call("begin", self._job)

    def _exchange(self, ask: Callable[[], News | None]) -> Progress | FitResult:
        kind: type[FitResult]
        try:
            news = ask()
            return self._job.as_it_stands() if news is None else self._take_in(*news)
        except ray.exceptions.RayError as error:
            kind, reason = WorkerLost, f"The Ray worker was lost. {error}"
        except (InputError, OSError) as error:
            kind, reason = Obstructed, f"Cannot save the run: {error}"
        self.close()
        return self._job.fail(reason, kind)

    def _take_in(self, news: Progress | FitResult, listing: Listing) -> Progress | FitResult:
        run, ended = self._files.run, isinstance(news, FitResult)
        if ended or _milestones(listing) != _milestones(self._copied):
            self._job.home.require_in_place()
            self._files.update_from(self, listing, self._copied, ended)
            self._copied = listing
            if run.holds_run() and run.config_file.exists():
                # The node noted its own paths, for the run and for the user's modules.
                record = run.read_record()
                own_runs.remember(
                    record["id"], self._module_folders, load_document(run.config_file).values
                )
                run.write_record(record | self._job.shown(recorded_result(run)).to_json())
        if isinstance(news, Progress):
            return news
        self._lock.close()
        return replace(news, checkpoint=self._job.as_it_stands().checkpoint)

    def _call(self, method: str, *arguments: Any) -> Any:
        return ray.get(getattr(self._actor, method).remote(*arguments))

    def _dismiss(self) -> None:
        self.kill()
        self._actor = None


def _milestones(listing: Listing) -> Listing:
    """The files whose change is worth a copy: all but the logs, which change all the time."""
    return {k: v for k, v in listing.items() if k.endswith((".safetensors", ".yaml", ".json"))}
