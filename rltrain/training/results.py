"""What training and evaluation report."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, Literal

from rltrain.intervals import mean_interval


@dataclass(frozen=True)
class FitResult:
    run_dir: Path
    status: Literal["running", "completed", "interrupted", "failed"]
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    best_return: float | None = None
    final_return: float | None = None
    checkpoint: Path | None = None
    # With evaluation off, both returns are recent training returns.
    returns_from: Literal["evaluation", "training"] = "evaluation"
    environment: Literal["compiled", "hosted"] = "hosted"
    error: str | None = None
    # Episodes behind those returns that never ended, and were cut at the cap.
    capped: int = 0

    def to_json(self) -> dict[str, Any]:
        return {k: str(v) if isinstance(v, Path) else v for k, v in asdict(self).items()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "FitResult":
        known = {f.name: data[f.name] for f in fields(cls) if f.name in data}
        known |= {name: Path(known[name]) for name in ("run_dir", "checkpoint") if known.get(name)}
        return cls(**known)


@dataclass(frozen=True)
class Progress:
    """Handed to a `fit` callback several times a second."""

    run_dir: Path
    steps: int
    total_steps: int
    seconds: float
    steps_per_second: float
    # The newest value of everything in metrics.jsonl.
    metrics: dict[str, float]
    # Those of them that were logged since the previous call.
    new_metrics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    lengths: list[int]
    capped: int
    # The mean discounted return, and what the agent expected it to be at each episode's start.
    discounted_return: float
    predicted_value: float | None
    info: dict[str, float] = field(default_factory=dict)

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    @property
    def std(self) -> float:
        return stdev(self.returns) if self.episodes > 1 else 0.0

    @property
    def ci95(self) -> tuple[float, float] | None:
        """For the mean. None where the returns show no spread."""
        return mean_interval(self.returns)

    @property
    def mean_length(self) -> float:
        return fmean(self.lengths)

    def to_json(self) -> dict[str, Any]:
        derived = ("episodes", "mean", "std", "ci95", "mean_length")
        return {name: getattr(self, name) for name in derived} | asdict(self)
