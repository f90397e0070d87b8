"""Where a run's own modules were. Kept in the user's data folder, which strangers cannot write."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from rltrain.config.imports import ImportScope
from rltrain.runs import atomic


def remember(run_id: str, folders: Iterable[Path]) -> None:
    if names := sorted(map(str, folders)):
        atomic.write_text(_file(run_id), json.dumps(names))


def recall(run_id: str) -> tuple[Path, ...]:
    file = _file(run_id)
    return tuple(map(Path, json.loads(file.read_bytes()))) if file.exists() else ()


def scope_for(run_id: str, came_in: Path | None, import_paths: Iterable[str | Path]) -> ImportScope:
    """The places that a saved run's modules may come from: not the folder that it `came_in`."""
    folders = (*resolve_all(import_paths), *recall(run_id))
    return ImportScope(folders, distrusted=came_in and came_in.resolve())


def resolve_all(paths: Iterable[str | Path]) -> tuple[Path, ...]:
    return tuple(Path(path).expanduser().resolve() for path in paths)


def _file(run_id: str) -> Path:
    home = os.environ.get("RLTRAIN_DATA_DIR") or platformdirs.user_data_dir("rltrain")
    # Hashed, because the id comes from a file that anyone may have written.
    return Path(home, "origins", hashlib.sha256(str(run_id).encode()).hexdigest() + ".json")
