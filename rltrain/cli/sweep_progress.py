"""A sweep's or a search's progress: one live view on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from rltrain.cli.output import figure
from rltrain.experiments.sweep import Sweep
from rltrain.experiments.tuning.standings import Tuning
from rltrain.training.results import Progress
from rltrain.training.tally import RETURN

_LINE_SECONDS = 5.0
_FRAME_SECONDS = 0.5
_MOST_ROWS = 12


@dataclass(frozen=True)
class Overview:
    summary: str
    share_done: float
    running: Sequence[tuple[str, Progress]]


def describe_sweep(sweep: Sweep) -> Overview:
    running = [
        (str(run.job.run_dir.relative_to(sweep.out)), run.progress)
        for run in sweep.runs
        if run.progress and not run.result
    ]
    ended, total = sum(run.result is not None for run in sweep.runs), len(sweep.runs)
    summary = f"{len(sweep.with_status('completed'))}/{total} runs done"
    if failed := len(sweep.with_status("failed")):
        summary += f", {failed} failed"
    under_way = sum(min(1, progress.steps / progress.total_steps) for _, progress in running)
    return Overview(summary, (ended + under_way) / total, running)


def describe_tuning(tuning: Tuning) -> Overview:
    running = [(str(p.run_dir.relative_to(tuning.out)), p) for p in list(tuning.running.values())]
    summary = f"{len(tuning.trials)}/{tuning.planned} trials done"
    if best := tuning.best:
        summary += f", best score {figure(best.score or 0.0)}"
    return Overview(summary, min(1, len(tuning.trials) / tuning.planned), running)


@contextmanager
def showing(describe: Callable[[Any], Overview], quiet: bool) -> Iterator[Callable | None]:
    """Yields a callback that shows what `describe` makes of its argument."""
    with ExitStack() as cleanup:
        yield None if quiet else _View(describe, cleanup)


class _View:
    def __init__(self, describe: Callable[[Any], Overview], cleanup: ExitStack) -> None:
        self._describe, self._cleanup = describe, cleanup
        self._live: Any = None
        self._due = 0.0
        # When training was first seen, and how much was done by then.
        self._start: tuple[float, float] | None = None

    def __call__(self, state: Any) -> None:
        if (now := time.monotonic()) < self._due:
            return
        overview = self._describe(state)
        headline = overview.summary + self._eta(overview, now)
        if sys.stderr.isatty():
            self._due = now + _FRAME_SECONDS
            self._draw(headline, overview)
        elif overview.running:
            self._due = now + _LINE_SECONDS
            print(f"{headline}  {len(overview.running)} running", file=sys.stderr)

    def _eta(self, overview: Overview, now: float) -> str:
        if self._start is None:
            self._start = (now, overview.share_done) if overview.running else None
            return ""
        began, share = self._start
        if (gained := overview.share_done - share) <= 1e-6:
            return ""
        seconds = (1 - overview.share_done) * (now - began) / gained
        return f", ETA {timedelta(seconds=round(seconds))}"

    def _draw(self, headline: str, overview: Overview) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        if self._live is None:
            live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
            self._live = self._cleanup.enter_context(live)
        grid = Table.grid(padding=(0, 2))
        grid.add_column(overflow="fold")
        grid.add_row(Text(headline, "bold"), ProgressBar(1, overview.share_done, 20))
        for name, progress in overview.running[:_MOST_ROWS]:
            score = progress.metrics.get("eval/return", progress.metrics.get(RETURN))
            grid.add_row(
                Text(name),
                ProgressBar(progress.total_steps, progress.steps, 20),
                f"{progress.steps_per_second:,.0f} steps/s",
                "" if score is None else f"return {figure(score)}",
            )
        if hidden := len(overview.running[_MOST_ROWS:]):
            grid.add_row(f"and {hidden} more")
        self._live.update(grid, refresh=True)
