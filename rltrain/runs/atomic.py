"""Writes that either happen whole and reach the disk, or leave the old file as it was."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".tmp"
# Ours, and the ones that safetensors makes on the way to ours.
_PARTIAL_NAME = re.compile(r"\.tmp([0-9]+-.+|[A-Za-z0-9]{6})")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, whose content then takes the place of `path`."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)  # it could be a link to some other file
        partial.touch(exist_ok=False)
        usual_mode = partial.stat().st_mode
        yield partial
        partial.chmod(usual_mode)  # safetensors writes files that only their owner can read
        _sync(partial)
        partial.replace(path)
        _sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def is_partial(path: Path) -> bool:
    return bool(_PARTIAL_NAME.fullmatch(path.name)) and not path.is_dir()


def remove_partial_files(folder: Path) -> None:
    """Clear away what a killed writer left."""
    for leftover in filter(is_partial, folder.glob("*")):
        leftover.unlink()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
