"""Finding run folders, and reading what a comparison needs from them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictInt, ValidationError

from rltrain.config import yaml_text
from rltrain.config.overrides import long_form
from rltrain.errors import InputError
from rltrain.runs.curves import Point, read_curve, scored_metric
from rltrain.runs.folder import RunFolder


class Record(BaseModel):
    """The part of run.json that is compared."""

    status: str
    steps: int = 0
    seconds: float = 0.0
    best_return: float | None = None
    final_return: float | None = None
    best_score: float | None = None
    final_score: float | None = None
    reward_threshold: float | None = None
    init_from: str | None = None
    error: str | None = None
    capped: int = 0
    # Empty where it is not known.
    source: dict[str, str] = {}
    evaluation_source: dict[str, str] = {}
    source_changed_at: int | None = None
    seeds_every_reset: bool = True
    observation_wrappers: list[str] = []


class _ConfigShape(BaseModel):
    """Looser than the schema, so that runs of other versions can still be compared."""

    class Env(BaseModel):
        id: str

    class Eval(BaseModel):
        env: dict[str, Any] = {}
        metric: str = "return"

    algorithm: str
    env: Env
    seed: StrictInt
    eval: Eval


@dataclass(frozen=True)
class Run:
    path: Path
    record: Record
    # Empty if the run is unreadable.
    config: dict[str, Any] = field(default_factory=dict)

    @property
    def evaluated(self) -> bool:
        return self.config["eval"].get("every") != 0

    @property
    def metric(self) -> str:
        return self.config["eval"].get("metric", "return") if self.evaluated else "return"

    @property
    def source(self) -> dict[str, str]:
        return self.record.source | self.record.evaluation_source

    def score(self, best: bool) -> float | None:
        if self.metric == "return":
            return self.record.best_return if best else self.record.final_return
        return self.record.best_score if best else self.record.final_score

    def curve(self, metric: str | None = None) -> list[Point]:
        """A logged metric; by default, the one that the run is scored by."""
        return read_curve(self.path, metric or scored_metric(self.evaluated, self.metric))


def find_runs(paths: Iterable[str | Path]) -> list[Path]:
    """Every run folder at or below the paths, once each."""
    roots = [Path(path).expanduser() for path in paths]
    found, visited = [], set()
    for root in roots:
        if not os.path.exists(root):  # noqa: PTH110 - `Path.exists` raises on a closed folder
            raise InputError(f"{root} does not exist.")
        if not root.is_dir():  # a shell's `runs/*` brings files along
            continue
        closed: list[OSError] = []
        for folder, children, files in os.walk(root, onerror=closed.append, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:
                children.clear()
            elif "run.json" in files or {"config.yaml", "metrics.jsonl"} <= set(files):
                found.append(Path(folder))
                children.clear()
            visited.add(real)
            children[:] = sorted(name for name in children if not name.startswith("."))
        found += [Path(error.filename) for error in closed]
    if not found:
        where = ", ".join(map(str, roots))
        raise InputError(f"No runs in {where}. Give run folders, or folders that hold them.")
    return sorted(set(found), key=_natural_order)


def read_run(path: Path) -> Run:
    """A run that cannot be read gets the status `unreadable`, with the reason as its error."""
    folder, file = RunFolder(path), "run.json"
    try:
        record = Record.model_validate(folder.read_record())
        if record.status == "running":
            with suppress(OSError):  # without the right to lock, `running` is all that is known
                record.status = folder.status()
        file = "config.yaml"
        config = _parse_config(folder.stored_config())
        _ConfigShape.model_validate(config)
        return Run(path, record, config)
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    except OSError as error:
        reason = f"{file}: {error.strerror}"
    except UnicodeDecodeError:
        reason = f"{file}: not UTF-8 text"
    except InputError as error:
        reason = str(error)
    return Run(path, Record(status="unreadable", error=reason))


def _parse_config(text: str) -> dict[str, Any]:
    """Parsing is slow and runs share most sections, so each distinct one is parsed once."""
    try:
        sections = [_parse_mapping(part) for part in re.split(r"(?m)^(?=\w)", text)]
    except InputError:
        sections = [_parse_mapping(text)]  # an alias may span sections; an error gets its line
    return long_form({key: value for section in sections for key, value in section.items()})


@lru_cache(maxsize=1024)
def _parse_mapping(text: str) -> dict[str, Any]:
    value = yaml_text.parse(text, "config.yaml")[0] or {}
    if not isinstance(value, dict):
        raise InputError("config.yaml: not a mapping of settings")
    return value


def _natural_order(path: Path) -> list[str]:
    """seed-2 before seed-10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]
