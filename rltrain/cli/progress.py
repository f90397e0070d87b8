"""A run's progress: a live view on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from rltrain.cli.output import figure
from rltrain.training.results import Progress
from rltrain.training.tally import RETURN

_LINE_SECONDS = 3.0
_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 40


@contextmanager
def showing_progress(quiet: bool) -> Iterator[Callable[[Progress], None] | None]:
    with ExitStack() as cleanup:
        if quiet:
            yield None
        else:
            yield _LiveView(cleanup) if sys.stderr.isatty() else _PlainLines()


class _PlainLines:
    def __init__(self) -> None:
        self._next_line = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        at_end = progress.steps >= progress.total_steps
        if not progress.metrics or (time.monotonic() < self._next_line and not at_end):
            return
        self._next_line = time.monotonic() + _LINE_SECONDS
        parts = [f"step {progress.steps:,}/{progress.total_steps:,}", _pace(progress)]
        for label, name in (("return", RETURN), ("eval", "eval/return")):
            if name in progress.metrics:
                parts.append(f"{label} {figure(progress.metrics[name])}")
        print("  ".join(parts), file=sys.stderr)


class _LiveView:
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._live: Any = None
        self._drawn = 0.0
        self._logged_at: float | None = None
        self._returns: list[float] = []

    def __call__(self, progress: Progress) -> None:
        if self._live is None:
            from rich.console import Console
            from rich.live import Live

            live = Live(console=Console(stderr=True), auto_refresh=False)
            self._live = self._cleanup.enter_context(live)
            self._cleanup.callback(lambda: self._live.update(self._render(self._newest)))
        self._newest = progress
        if RETURN in progress.metrics and progress.metrics["seconds"] != self._logged_at:
            self._logged_at = progress.metrics["seconds"]
            self._returns.append(progress.metrics[RETURN])
        if time.monotonic() - self._drawn > 0.2:
            self._drawn = time.monotonic()
            self._live.update(self._render(progress), refresh=True)

    def _render(self, progress: Progress) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        metrics, steps, total = progress.metrics, progress.steps, progress.total_steps
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="dim")
        grid.add_row("steps", ProgressBar(total, steps, _WIDTH), f"{steps:,} / {total:,}")
        grid.add_row("speed", _pace(progress), f"{_clock(progress.seconds)} elapsed")
        if self._returns:
            grid.add_row(
                "return", Text(sparkline(self._returns), "cyan"), figure(self._returns[-1])
            )
        if "eval/return" in metrics:
            mean, spread = figure(metrics["eval/return"]), figure(metrics["eval/return_std"])
            grid.add_row("eval", Text(f"{mean} ± {spread}", "bold"))
        return grid


def sparkline(values: Sequence[float]) -> str:
    """The whole history, averaged down to fit."""
    count = min(_WIDTH, len(values))
    groups = [
        values[i * len(values) // count : (i + 1) * len(values) // count] for i in range(count)
    ]
    means = [sum(group) / len(group) for group in groups]
    low, span = min(means), max(means) - min(means) or 1.0
    return "".join(_BARS[round((mean - low) / span * (len(_BARS) - 1))] for mean in means)


def _pace(progress: Progress) -> str:
    rate, left = progress.steps_per_second, max(0, progress.total_steps - progress.steps)
    return f"{rate:,.0f} steps/s" + (
        f", ETA {_clock(left / rate)}" if rate >= 0.01 and left else ""
    )


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e9))))
