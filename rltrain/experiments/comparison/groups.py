"""What a comparison finds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, Literal

from rltrain.experiments.comparison.labels import Settings
from rltrain.experiments.comparison.reading import Run
from rltrain.intervals import mean_interval
from rltrain.runs.curves import Point

_FIGURES = (
    *("returns_from", "metric", "mean", "iqm", "ci95", "capped", "steps"),
    *("threshold", "reached", "steps_to_threshold", "seconds_to_threshold"),
)


@dataclass(frozen=True)
class Seed:
    """A run that counts."""

    run: Run
    score: float
    # Whether there was a threshold and a log to check it against, and where it was first reached.
    timed: bool
    arrival: Point | None

    def to_json(self) -> dict[str, Any]:
        return {
            "run_dir": str(self.run.path),
            "seed": self.run.config["seed"],
            "score": self.score,
            "capped": self.run.record.capped,
            "steps": self.run.record.steps,
            "seconds": self.run.record.seconds,
            "steps_to_threshold": self.arrival.step if self.arrival else None,
            "seconds_to_threshold": self.arrival.seconds if self.arrival else None,
        }


@dataclass(frozen=True)
class LeftOut:
    """A run that is shown, but is in no statistic."""

    run: Run
    status: str
    reason: str
    group: str | None = None

    def to_json(self) -> dict[str, Any]:
        facts = {"status": self.status, "reason": self.reason, "group": self.group}
        return {"run_dir": str(self.run.path), **facts}


@dataclass(frozen=True)
class Group:
    """The runs that differ by their seed alone."""

    # `label` is unique in the comparison, and `short_label` within the environment.
    label: str
    short_label: str
    env: str
    algorithm: str
    # Those in which the environment's groups differ.
    settings: Settings
    returns_from: Literal["evaluation", "training"]
    metric: str
    threshold: float | None
    seeds: list[Seed]
    left_out: list[LeftOut]

    @property
    def scores(self) -> list[float]:
        return [seed.score for seed in self.seeds]

    @property
    def unfinished(self) -> list[LeftOut]:
        """Runs that may yet go on. They are drawn, though in no statistic."""
        return [e for e in self.left_out if e.status in ("interrupted", "killed", "running")]

    @property
    def mean(self) -> float | None:
        return fmean(self.scores) if self.seeds else None

    @property
    def iqm(self) -> float | None:
        """The mean without the lowest and the highest quarter, rounded down to whole scores."""
        cut = len(self.seeds) // 4
        return fmean(sorted(self.scores)[cut : len(self.seeds) - cut]) if self.seeds else None

    @property
    def ci95(self) -> list[float] | None:
        interval = mean_interval(self.scores)
        return None if interval is None else list(interval)

    @property
    def capped(self) -> int:
        return sum(seed.run.record.capped for seed in self.seeds)

    @property
    def steps(self) -> float | None:
        return median(seed.run.record.steps for seed in self.seeds) if self.seeds else None

    @property
    def arrivals(self) -> list[Point | None]:
        return [seed.arrival for seed in self.seeds if seed.timed]

    @property
    def reached(self) -> int | None:
        return sum(point is not None for point in self.arrivals) if self.arrivals else None

    @property
    def steps_to_threshold(self) -> float | None:
        return _median_wait(point.step if point else math.inf for point in self.arrivals)

    @property
    def seconds_to_threshold(self) -> float | None:
        return _median_wait(point.seconds if point else math.inf for point in self.arrivals)

    def summary(self) -> dict[str, Any]:
        names = {"label": self.label, "env": self.env, "algorithm": self.algorithm}
        counts = {"runs": len(self.seeds), "left_out": len(self.left_out)}
        return names | counts | {name: getattr(self, name) for name in _FIGURES}

    def to_json(self) -> dict[str, Any]:
        seeds = [seed.to_json() for seed in self.seeds]
        return self.summary() | {"settings": dict(self.settings), "seeds": seeds}


@dataclass(frozen=True)
class Comparison:
    checkpoint: Literal["last", "best"]
    # Environment by environment, and within each the highest mean first.
    groups: list[Group]
    unreadable: list[LeftOut]
    notes: list[str]

    @property
    def left_out(self) -> list[LeftOut]:
        return [entry for group in self.groups for entry in group.left_out] + self.unreadable

    def by_environment(self) -> dict[str, list[Group]]:
        environments: dict[str, list[Group]] = {}
        for group in self.groups:
            environments.setdefault(group.env, []).append(group)
        return environments

    def to_json(self) -> dict[str, Any]:
        return {
            "checkpoint": self.checkpoint,
            "groups": [group.to_json() for group in self.groups],
            "left_out": [entry.to_json() for entry in self.left_out],
            "notes": self.notes,
        }


def _median_wait(waits: Iterable[float]) -> float | None:
    """An endless wait counts: leaving it out would flatter a method that often fails."""
    middle = median(list(waits) or [math.inf])
    return middle if math.isfinite(middle) else None
