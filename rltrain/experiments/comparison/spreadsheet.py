"""A comparison as CSV, one row a group."""

import csv
import io
from typing import Any

from rltrain.experiments.comparison.groups import Comparison, Group
from rltrain.experiments.comparison.labels import as_text
from rltrain.experiments.comparison.tables import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def render_csv(comparison: Comparison) -> bytes:
    rows = [_row(group, comparison.checkpoint) for group in comparison.groups]
    if lost := comparison.unreadable:
        folders = " | ".join(str(entry.run.path) for entry in lost)
        rows.append(
            {"label": "unreadable", "runs": 0, "left_out": len(lost), "left_out_dirs": folders}
        )
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _row(group: Group, checkpoint: str) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in group.summary().items():
        if name == "ci95":
            row["ci95_low"], row["ci95_high"] = value or (None, None)
        else:
            row[name] = value
    row["checkpoint"] = checkpoint if group.returns_from == "evaluation" else None
    row["run_dirs"] = " | ".join(str(seed.run.path) for seed in group.seeds)
    row["left_out_dirs"] = " | ".join(str(entry.run.path) for entry in group.left_out)
    return row | {key: value for key, value in group.settings.items() if key not in row}


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = printable(as_text(value))
    # The apostrophe keeps a spreadsheet from running the text as a formula.
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
