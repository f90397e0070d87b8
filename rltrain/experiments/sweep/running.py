"""`sweep`: training the runs of a grid that its folder does not hold yet."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rltrain.config.loading import ConfigSource, load_document
from rltrain.errors import Interrupted
from rltrain.experiments.sweep.grid import Grid, Point, expand
from rltrain.experiments.workers.dispatcher import Dispatcher
from rltrain.experiments.workers.jobs import Job
from rltrain.experiments.workers.own_modules import own_modules
from rltrain.experiments.workers.ray_cluster import ray_dispatcher
from rltrain.runs.folder import RunFolder
from rltrain.training.fitting import changes_for_resuming
from rltrain.training.lifecycle import recorded_result
from rltrain.training.results import FitResult, Progress

log = logging.getLogger(__name__)


@dataclass
class SweepRun:
    job: Job
    # None until the run has ended, and until it has begun.
    result: FitResult | None = None
    progress: Progress | None = None

    def to_json(self) -> dict[str, Any]:
        job, result = self.job, self.result or self.job.as_it_stands()
        return result.to_json() | {"config": job.document.source, "overrides": job.overrides}


@dataclass
class Sweep:
    out: Path
    runs: list[SweepRun] = field(default_factory=list)

    def with_status(self, status: str) -> list[SweepRun]:
        return [run for run in self.runs if run.result and run.result.status == status]

    def to_json(self) -> dict[str, Any]:
        return {"out": str(self.out), "runs": [run.to_json() for run in self.runs]}


def sweep(
    configs: ConfigSource | Sequence[ConfigSource],
    grid: Grid | None = None,
    *,
    seeds: int = 1,
    jobs: int | None = None,
    ray: str | None = None,
    out: str | Path | None = None,
    import_paths: Sequence[str | Path] = (),
    callback: Callable[[Sweep], None] | None = None,
) -> Sweep:
    """Train every config with every combination of the grid's values, on `seeds` seeds.

    `grid` maps dotted keys to lists of values. Runs that `out` already holds are skipped or
    resumed. A failed run is reported in its result; a signal raises `Interrupted`, after saving.
    `ray` is a cluster's address. `callback` sees the sweep several times a second.
    """
    listed = [configs] if isinstance(configs, str | os.PathLike | Mapping) else list(configs)
    points = expand(listed, grid or {}, seeds, import_paths)
    with ExitStack() as stack:
        dispatcher = _hire(points, jobs, ray, stack)
        folder = RunFolder.create_under(Path("runs", "sweep")) if out is None else RunFolder(out)
        stack.enter_context(folder.locked())
        state = Sweep(folder.path, [_look_up(point, folder.path) for point in points])
        waiting = [run for run in state.runs if run.result is None]
        log.info("%d of %d runs to train, in %s", len(waiting), len(points), folder.path)
        for notice in dict.fromkeys(line for point in points for line in point.plan.notices()):
            log.info("%s", notice)
        # A worker has to start afresh for another thread count.
        waiting.sort(key=lambda run: run.job.threads)
        tick = partial(callback, state) if callback else lambda: None
        dispatcher.perform([partial(_train, dispatcher, run) for run in waiting], tick)
    if dispatcher.signal_number:
        raise Interrupted(dispatcher.signal_number, state)
    return state


def _hire(points: list[Point], size: int | None, ray: str | None, stack: ExitStack) -> Dispatcher:
    threads = max(point.plan.config.threads or 1 for point in points)
    if ray is None:
        return Dispatcher.local(size, threads)
    modules = dict.fromkeys(module for point in points for module in own_modules(point.plan))
    return stack.enter_context(ray_dispatcher(ray, size, threads, list(modules)))


def _look_up(point: Point, out: Path) -> SweepRun:
    """Refuses a folder that holds anything but this run."""
    run = RunFolder(out / point.folder)
    job = Job.of(point.plan, point.document, point.overrides, run.path)
    if not run.holds_run():
        run.require_empty()
    elif run.config_file.exists():
        total, result = changes_for_resuming(run, point.plan)["total_steps"], recorded_result(run)
        if result.status == "completed" and total == _stored_total(run):
            return SweepRun(job, result)
    return SweepRun(job)


def _stored_total(run: RunFolder) -> int:
    return load_document(run.config_file).values["total_steps"]


def _train(dispatcher: Dispatcher, run: SweepRun) -> None:
    run.result = dispatcher.run(run.job, partial(setattr, run, "progress"))
    if run.result.status == "failed":
        log.warning("%s failed: %s", run.job.run_dir, run.result.error)
