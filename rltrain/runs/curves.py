"""One metric of a run, read back from metrics.jsonl."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from rltrain.runs.folder import RunFolder


class Point(NamedTuple):
    step: int
    seconds: float
    value: float


def scored_metric(evaluated: bool, metric: str = "return") -> str:
    """The logged figure that a run is judged by. `metric` is its `eval.metric`."""
    if not evaluated:
        return "train/return"
    return "eval/return" if metric == "return" else f"eval/info/{metric}"


def read_curve(run_dir: Path, metric: str) -> list[Point]:
    try:
        lines = RunFolder(run_dir).metrics_file.read_bytes().splitlines()
    except OSError:
        return []
    points, key = [], json.dumps(metric).encode()
    # Most rows hold no evaluation, and parsing them would take most of the time.
    for line in (line for line in lines if key in line):
        with suppress(ValueError, LookupError, TypeError):  # a kill can cut a row short
            row = from_json(line)
            points.append(Point(int(row["step"]), float(row["seconds"]), float(row[metric])))
    return [point for point in points if math.isfinite(point.value)]
