"""Measurements, kept on disk so that either side can be repeated without the other."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "results"


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: float
    steps: float
    updates: float
    steady: float | None = None
    best_return: float | None = None


def save(key: str, repeats: Sequence[Measurement]) -> None:
    FOLDER.mkdir(exist_ok=True)
    text = json.dumps([asdict(repeat) for repeat in repeats], indent=2)
    (FOLDER / f"{key}.json").write_text(text + "\n")


def forget(key: str) -> None:
    (FOLDER / f"{key}.json").unlink(missing_ok=True)


def load_median(key: str) -> Measurement | None:
    """The median of each figure over the saved repeats, or None if there are none."""
    path = FOLDER / f"{key}.json"
    if not path.exists():
        return None
    repeats = json.loads(path.read_text())
    medians = {}
    for field in fields(Measurement):
        values = [repeat[field.name] for repeat in repeats if repeat[field.name] is not None]
        if values:
            medians[field.name] = statistics.median(values)
    return Measurement(**medians)
