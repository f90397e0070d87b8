"""Saving a comparison as a plot, a report or a spreadsheet."""

import csv
import io
import math
from pathlib import Path
from typing import Any

from rltrain.errors import InputError
from rltrain.experiments.comparison.groups import Comparison, Group
from rltrain.experiments.comparison.labels import as_text
from rltrain.experiments.comparison.plots import View, render_curves, require_logged
from rltrain.experiments.comparison.report import render_report
from rltrain.experiments.comparison.tables import printable
from rltrain.runs.folder import writing_to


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
        if (suffix := Path(plot).suffix.lower()) not in (".png", ".svg"):
            raise InputError(f"The plot's name, {plot}, should end in .png or .svg.")
        environments = list(comparison.by_environment().values())
        contents.append((plot, render_curves(environments, suffix[1:], view)))
    if html:
        contents.append((html, render_report(comparison, view)))
    if csv:
        contents.append((csv, _render_csv(comparison)))
    for name, content in contents:
        path = Path(name).expanduser()
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _render_csv(comparison: Comparison) -> bytes:
    rows = [_row(group, comparison.checkpoint) for group in comparison.groups]
    if lost := comparison.unreadable:
        folders = " | ".join(str(entry.run.path) for entry in lost)
        rows.append(
            {"label": "unreadable", "runs": 0, "left_out": len(lost), "left_out_dirs": folders}
        )
    columns = list(dict.fromkeys(column for row in rows for column in row))
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _row(group: Group, checkpoint: str) -> dict[str, Any]:
    row = group.summary()
    row["ci95_low"], row["ci95_high"] = row.pop("ci95") or (None, None)
    row["checkpoint"] = checkpoint if group.returns_from == "evaluation" else None
    row["run_dirs"] = " | ".join(str(seed.run.path) for seed in group.seeds)
    row["left_out_dirs"] = " | ".join(str(entry.run.path) for entry in group.left_out)
    return row | {key: value for key, value in group.settings.items() if key not in row}


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = printable(as_text(value))
    # The apostrophe keeps a spreadsheet from running the text as a formula.
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
