"""Where Python finds modules, and who put them there."""

import os
import site
import sysconfig
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path


def places(spec: ModuleSpec) -> list[Path]:
    """The module's file, or the package's folders."""
    found = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(place).parent.resolve() / Path(place).name for place in found]


def is_installed(place: Path) -> bool:
    return any(map(place.is_relative_to, _homes()))


def python_path() -> tuple[Path, ...]:
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return tuple(Path(entry).resolve() for entry in entries if entry)


@cache
def editable_folders() -> set[Path]:
    """Those that `pip install -e` has put on the path."""
    return {
        (home / line).resolve()
        for home in _homes()
        for file in home.glob("*.pth")
        for line in file.read_text("utf-8", "replace").splitlines()
        if line and not line.startswith(("#", "import"))
    }


@cache
def _homes() -> list[Path]:
    homes = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return [Path(home).resolve() for home in homes]
