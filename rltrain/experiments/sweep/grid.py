"""Configs x override values x seeds, as jobs: all checked, each with a folder of its own."""

import hashlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rltrain.config import yaml_text
from rltrain.config.loading import ConfigSource, Document, load_document
from rltrain.config.overrides import as_text_can_hold, split_override
from rltrain.config.schema import Config
from rltrain.errors import InputError
from rltrain.experiments.home import anchored
from rltrain.planning.plan import Plan, plan_run

MAX_RUNS = 10_000
_LONGEST_NAME = 120

Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Point:
    """One run of the grid. `folder` is relative to the sweep's."""

    plan: Plan
    document: Document
    overrides: dict[str, Any]
    folder: Path


def parse_grid(arguments: Iterable[str]) -> dict[str, list[Any]]:
    """`key=a,b,c` words. The values are a YAML list, so brackets and quotes protect commas."""
    grid: dict[str, list[Any]] = {}
    for key, text in map(split_override, arguments):
        grid.pop(key, None)
        grid[key] = yaml_text.parse(f"[{text}]", f"override {key}")[0]
    return grid


def expand(
    configs: Sequence[ConfigSource], grid: Grid, seeds: int, import_paths: Sequence[str | Path]
) -> list[Point]:
    """Every run, seed by seed, so that a sweep stopped early has covered every setting."""
    _check_shape(configs, grid, seeds)
    grid = {key: [as_text_can_hold(key, value) for value in grid[key]] for key in grid}
    for key in grid:
        _require_distinct(f"override {key}:", grid[key])
    axes = {key: values for key, values in grid.items() if key != "seed"}
    varied = [key for key, values in axes.items() if len(values) > 1]
    cells = []
    # Before any environment is made, since one may change the working folder.
    documents, sources = list(map(load_document, configs)), list(map(anchored, configs))
    for document, config in zip(documents, sources, strict=True):
        for values in itertools.product(*axes.values()):
            overrides = dict(zip(axes, values, strict=True))
            plan = plan_run(config, overrides, import_paths, strict=False)
            label = ",".join(f"{key}={_slug(overrides[key])}" for key in varied)
            cells.append(Point(plan, document, overrides, Path(_slug(plan.name), label)))
    cells = _with_distinct_folders(cells, varied)
    rows = [_seeded(cell, grid.get("seed"), seeds) for cell in cells]
    return [point for column in zip(*rows, strict=True) for point in column]


def _check_shape(configs: Sequence[ConfigSource], grid: Grid, seeds: int) -> None:
    if not configs or seeds < 1:
        raise InputError("A sweep needs at least one config and one seed.")
    for key, values in grid.items():
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"override {key}: give a list of one or more values.")
    if seeds > 1 and len(grid.get("seed", ())) > 1:
        raise InputError("Give either a list of seeds or --seeds, which counts up from one seed.")
    if (size := len(configs) * seeds * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise InputError(f"This sweep has {size:,} runs, and the limit is {MAX_RUNS:,}. Split it.")
    _require_distinct("config", configs)


def _require_distinct(name: str, values: Iterable[Any]) -> None:
    text, count = Counter(map(str, values)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} {text} is given twice.")


def _seeded(cell: Point, given: Sequence[Any] | None, count: int) -> list[Point]:
    config = cell.plan.config

    def with_seed(seed: Any) -> Config:
        return cell.document.override({"seed": seed}).validate(
            Config, dict(config) | {"seed": seed}
        )

    seeds = [with_seed(first).seed + n for first in given or [config.seed] for n in range(count)]
    _require_distinct("seed", seeds)
    return [
        replace(
            cell,
            plan=replace(cell.plan, config=with_seed(seed)),
            overrides=cell.overrides | {"seed": seed},
            folder=cell.folder / f"seed-{seed}",
        )
        for seed in seeds
    ]


def _slug(value: Any) -> str:
    """Safe in a file name, and in a shell without quotes."""
    text = value if isinstance(value, str) else yaml_text.dump(value, inline=True)
    return re.sub(r"[^\w.+-]+", "_", text).strip("_.") or "none"


def _with_distinct_folders(cells: list[Point], varied: Sequence[str]) -> list[Point]:
    """A name that is too long, or that two cells share, gets a hash of what it stands for."""
    uses = Counter(str(cell.folder).casefold() for cell in cells)

    def distinct(cell: Point) -> Point:
        name = cell.folder.name.encode()
        if uses[str(cell.folder).casefold()] == 1 and len(name) <= _LONGEST_NAME:
            return cell
        values = {key: cell.overrides[key] for key in varied}
        meaning = repr((cell.document.path or cell.document.values, values))
        start = name[:_LONGEST_NAME].decode(errors="ignore")
        mark = hashlib.sha256(meaning.encode()).hexdigest()[:8]
        return replace(cell, folder=cell.folder.with_name(f"{start}-{mark}"))

    return list(map(distinct, cells))
