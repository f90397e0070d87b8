"""Saving a comparison as a plot, a report or a spreadsheet."""

import math
from pathlib import Path

from rltrain.errors import InputError
from rltrain.experiments.comparison.groups import Comparison
from rltrain.experiments.comparison.plots import View, render_curves, require_logged
from rltrain.experiments.comparison.report import render_report
from rltrain.experiments.comparison.spreadsheet import render_csv
from rltrain.runs.folder import writing_to

_IMAGE_SUFFIXES = (".png", ".svg")


def save(
    comparison: Comparison,
    *,
    plot: str | Path | None = None,
    html: str | Path | None = None,
    csv: str | Path | None = None,
    metric: str | None = None,
    y_min: float | None = None,
) -> None:
    """Write the files that are named. The curves show `metric`; by default, the scored return."""
    view = View(metric, y_min)
    if view != View() and not (plot or html):
        raise InputError("--metric and --y-min apply to the curves. Add --plot or --html.")
    if y_min is not None and not math.isfinite(y_min):
        raise InputError(f"--y-min should be a finite number, not {y_min}.")
    if metric is not None:
        require_logged(comparison, metric)
    # All are made before any is written, so that a mistake leaves no partial set.
    contents = []
    if plot:
        if (suffix := Path(plot).suffix.lower()) not in _IMAGE_SUFFIXES:
            raise InputError(f"The plot's name, {plot}, should end in .png or .svg.")
        environments = list(comparison.by_environment().values())
        contents.append((plot, render_curves(environments, suffix[1:], view)))
    if html:
        contents.append((html, render_report(comparison, view)))
    if csv:
        contents.append((csv, render_csv(comparison)))
    for name, content in contents:
        path = Path(name).expanduser()
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
