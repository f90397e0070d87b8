"""Which folder holds each run of a grid. A run is known by its settings, not by its name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rltrain.config.overrides import flatten
from rltrain.config.saved_settings import is_among
from rltrain.errors import InputError
from rltrain.experiments.home import Home
from rltrain.experiments.settings import identity, settings_of
from rltrain.experiments.sweep.grid import Point
from rltrain.experiments.versions import require_same_source
from rltrain.runs.folder import RunFolder
from rltrain.training.continuing import difference, has_begun


def find_places(points: Sequence[Point], home: Home) -> list[Path]:
    """Each point's folder within `home`. Refuses one that holds anything but that run."""
    spare = _runs_in(home, but={point.folder for point in points})
    asked = [flatten(point.plan.config.model_dump()) for point in points]
    by_settings = {identity(stored): place for place, stored in spare.items()}
    # Exact matches come first, so that no run is extended to be one that is already there.
    exact = [
        _elsewhere(by_settings, s, home.path / p.folder) for p, s in zip(points, asked, strict=True)
    ]
    for taken in filter(None, exact):
        del spare[taken]
    places = []
    for point, settings, place in zip(points, asked, exact, strict=True):
        if place is None and not RunFolder(home.path / point.folder).holds_run():
            place = next((p for p in spare if _continues(point, settings, home, p, spare[p])), None)
            spare.pop(place or point.folder, None)
        places.append(place or point.folder)
        _require_usable(point, home, places[-1])
    return places


def _runs_in(home: Home, but: set[Path]) -> dict[Path, dict[str, Any]]:
    runs = {}
    for folder in sorted([*home.path.glob("*/seed-*"), *home.path.glob("*/*/seed-*")]):
        run, place = RunFolder(folder), folder.relative_to(home.path)
        if place not in but and run.holds_run():
            with suppress(InputError, OSError):
                runs[place] = settings_of(run)
    return runs


def _elsewhere(by_settings: dict[str, Path], asked: Mapping[str, Any], own: Path) -> Path | None:
    """Takes the folder with exactly these settings, unless the run's own has them too."""
    key, run = identity(asked), RunFolder(own)
    if key not in by_settings or (has_begun(run) and identity(settings_of(run)) == key):
        return None
    return by_settings.pop(key)


def _continues(
    point: Point, asked: Mapping[str, Any], home: Home, place: Path, stored: Mapping[str, Any]
) -> bool:
    """Whether the run is the point's but for what a rerun may change, such as its length."""
    if (place.parts[0], place.name) != (point.folder.parts[0], point.folder.name):
        return False
    # What either sweep varied tells runs apart, even where it is adjustable or was left out.
    varied = re.findall(r"([\w.]+)=", f"{place} {point.folder}")
    return (
        _part(stored, varied) == _part(asked, varied)
        and difference(RunFolder(home.path / place), point.plan) is None
    )


def _part(settings: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if is_among(key, keys)}


def _require_usable(point: Point, home: Home, place: Path) -> None:
    run, shown = RunFolder(home.path / place), home.shown / place
    if not run.holds_run():
        run.require_empty()
    elif has_begun(run):
        if how := difference(run, point.plan):
            raise InputError(f"{shown} holds a different run: {how}. Choose another --out.")
        require_same_source(run.read_record().get("source") or {}, point.plan.task.source, shown)
