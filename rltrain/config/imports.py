"""Imports of the user's own modules, from places that the user chose."""

import importlib
import importlib.util
import inspect
import os
import site
import sys
import sysconfig
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from rltrain.errors import InputError, suggest


@dataclass
class ImportScope:
    """Where modules may come from: `folders`, the working folder and Python's own path.

    Nothing inside `distrusted` is imported unless it is installed, or `folders` or PYTHONPATH
    lead in there too.
    """

    folders: tuple[Path, ...] = ()
    distrusted: Path | None = None
    found_in: set[Path] = field(default_factory=set)

    def locate(self, name: str) -> None:
        """See that the module is there and may be imported."""
        parts = name.split(".")
        if not all(part.isidentifier() and part != "__main__" for part in parts):
            raise InputError(f"'{name}' is not a module name. Write it as you would import it.")
        self._put_on_path(parts[0])
        # One level at a time, so that no package runs before its location is checked.
        for depth in range(1, len(parts) + 1):
            spec = self._find(".".join(parts[:depth]))
            if depth == 1:
                self.found_in.update(p.parent for p in _places(spec) if not is_installed(p))

    def module(self, name: str) -> ModuleType:
        self.locate(name)
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise InputError(f"'{name}' imports '{error.name}', which is not installed.") from None

    def subclass(self, path: str, base: type, base_name: str) -> Any:
        """The class at `module:Class`. Nothing else is accepted, since it will be called."""
        module_name, class_name = split_class_path(path)
        module = self.module(module_name)
        found = getattr(module, class_name, None)
        if found is None:
            public = [name for name in dir(module) if name[0].isupper()]
            raise InputError(
                f"'{module_name}' has no '{class_name}'. {suggest(class_name, public)}"
            )
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"'{path}' is not a subclass of {base_name}.")
        return found

    def _put_on_path(self, package: str) -> None:
        importlib.invalidate_caches()
        for folder in (*self.folders, Path.cwd()):
            spec = PathFinder.find_spec(package, [str(folder)])
            if spec is None or self._is_distrusted(folder):
                continue
            loaded = getattr(sys.modules.get(package), "__file__", None)
            if loaded and spec.origin and Path(loaded).resolve() != Path(spec.origin).resolve():
                raise InputError(
                    f"'{package}' is already imported from {loaded}, so {spec.origin} cannot be. "
                    "Rename one of them."
                )
            if str(folder) not in sys.path:
                sys.path.insert(0, str(folder))
            return

    def _find(self, name: str) -> ModuleSpec:
        try:
            spec = importlib.util.find_spec(name)
        except (ModuleNotFoundError, ValueError):
            spec = None
        if spec is None or any(map(self._is_distrusted, _places(spec))):
            raise InputError(
                f"Cannot find the module '{name}' beside the config, in the working folder or on "
                "PYTHONPATH. If you trust its code, name its folder with --import-path DIR."
            )
        return spec

    def _is_distrusted(self, place: Path) -> bool:
        if self.distrusted is None or not place.is_relative_to(self.distrusted):
            return False
        on_python_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        chosen = (*self.folders, *(Path(entry).resolve() for entry in on_python_path))
        return not is_installed(place) and not any(
            folder.is_relative_to(self.distrusted) and place.is_relative_to(folder)
            for folder in chosen
        )


def split_class_path(path: str) -> tuple[str, str]:
    module_name, _, class_name = path.rpartition(":" if ":" in path else ".")
    if not module_name:
        raise InputError(f"'{path}' should have the form module:Class.")
    return module_name, class_name


def check_arguments(function: Any, label: str, /, *args: Any, **kwargs: Any) -> None:
    """Report a misspelt keyword as a mistake in the config, before the call fails on it."""
    signature = inspect.signature(function)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        unknown = [name for name in kwargs if name not in signature.parameters]
        hint = suggest(unknown[0], signature.parameters) if unknown and signature.parameters else ""
        raise InputError(f"{label}: {error}. {hint}".strip()) from None


def is_installed(place: Path) -> bool:
    return any(map(place.is_relative_to, _homes()))


@cache
def _homes() -> list[Path]:
    homes = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return [Path(home).resolve() for home in homes]


def _places(spec: ModuleSpec) -> list[Path]:
    """The module's file, or the package's folders."""
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(place).parent.resolve() / Path(place).name for place in places]
