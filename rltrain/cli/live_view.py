"""Progress as a live view on a terminal or in a notebook, and as plain lines anywhere else."""

import html
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

from rltrain.streams import in_notebook

_FRAME_SECONDS = 0.2
_LINE_SECONDS = 3.0
# The ETA goes by this long a stretch, so that it takes in evaluations and the starts of runs.
_PACE_SECONDS = 200.0


class Bar(NamedTuple):
    name: str
    done: float
    total: float
    text: str


class Overview(NamedTuple):
    # The first is the whole of the work.
    bars: Sequence[Bar]
    # Shown below the bars.
    details: Sequence[str] = ()
    # Stands for it all where there is no terminal. None while there is nothing to tell.
    line: str | None = None


@contextmanager
def showing(describe: Callable[[Any], Overview], quiet: bool) -> Iterator[Callable | None]:
    """Yields a callback that shows what `describe` makes of its argument."""
    with ExitStack() as cleanup:
        yield None if quiet else _View(describe, cleanup)


class _View:
    def __init__(self, describe: Callable[[Any], Overview], cleanup: ExitStack) -> None:
        self._describe, self._cleanup = describe, cleanup
        self._on_terminal = sys.stderr.isatty() and not in_notebook()
        self._tasks: dict[str, Any] = {}
        self._due = 0.0
        self._output: Any = None

    def __call__(self, state: Any) -> None:
        self._state, self._is_shown = state, False
        if time.monotonic() >= self._due:
            self._show()

    def _show(self) -> None:
        if self._is_shown:
            return
        overview, self._is_shown = self._describe(self._state), True
        if not self._tasks:
            self._start()
        self._update(overview.bars)
        self._due = time.monotonic() + _FRAME_SECONDS
        if in_notebook():
            self._display(overview)
        elif self._on_terminal:
            from rich.console import Group
            from rich.text import Text

            self._live.update(Group(self._bars, *map(Text, overview.details)), refresh=True)
        elif overview.line:
            self._due += _LINE_SECONDS
            print(overview.line + self._eta(), file=sys.stderr)

    def _eta(self) -> str:
        left = self._bars.tasks[0].time_remaining
        return f"  ETA {timedelta(seconds=min(left, 10**9))}" if left else ""

    def _display(self, overview: Overview) -> None:
        """One output that is replaced, in plain HTML, which needs no widgets and is saved."""
        from IPython.display import DisplayHandle

        lines = [
            f'{html.escape(name)} <progress value="{done}" max="{total}"></progress> '
            + html.escape(text)
            for name, done, total, text in overview.bars
        ]
        lines[0] += self._eta()
        page = "\n".join([*lines, *map(html.escape, overview.details)])
        forms = {"text/html": f"<pre>{page}</pre>", "text/plain": overview.line or ""}
        is_new, self._output = self._output is None, self._output or DisplayHandle()
        (self._output.display if is_new else self._output.update)(forms, raw=True)

    def _start(self) -> None:
        # Not before there is something to show, since a config error must come quickly.
        from rich import progress
        from rich.console import Console
        from rich.live import Live
        from rich.table import Column

        console, folding = Console(stderr=True), Column(overflow="fold")
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False, table_column=folding),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[text]}", markup=False),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console,
            speed_estimate_period=_PACE_SECONDS,
        )
        if self._on_terminal:
            self._live = self._cleanup.enter_context(Live(console=console, auto_refresh=False))
        self._cleanup.callback(self._show)

    def _update(self, bars: Sequence[Bar]) -> None:
        for name in self._tasks.keys() - {bar.name for bar in bars}:
            self._bars.remove_task(self._tasks.pop(name))
        for name, done, total, text in bars:
            if name not in self._tasks:
                begun = self._bars.add_task(name, completed=int(done), total=total, text=text)
                self._tasks[name] = begun
            self._bars.update(self._tasks[name], completed=done, text=text)
