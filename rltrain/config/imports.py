"""Imports of the user's own modules, from places that the user chose."""

import importlib
import importlib.util
import sys
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from rltrain.errors import InputError, suggest


@dataclass
class ImportScope:
    """Where modules may come from: `folders`, the working folder and Python's own path.

    Nothing inside `distrusted` is imported unless one of `folders` is in there too.
    """

    folders: tuple[Path, ...] = ()
    distrusted: Path | None = None
    found_in: set[Path] = field(default_factory=set)

    def module(self, name: str) -> ModuleType:
        parts = name.split(".")
        if not all(part.isidentifier() and part != "__main__" for part in parts):
            raise InputError(f"'{name}' is not a module name. Write it as you would import it.")
        self._put_on_path(parts[0])
        # One level at a time, so that no package runs before its location is checked.
        for depth in range(1, len(parts) + 1):
            spec = self._find(".".join(parts[:depth]))
            if depth == 1:
                self.found_in.update(place.parent for place in _places(spec))
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise InputError(f"'{name}' imports '{error.name}', which is not installed.") from None

    def subclass(self, path: str, base: type, base_name: str) -> Any:
        """The class at `module:Class`. Nothing else is accepted, since it will be called."""
        module_name, _, class_name = path.rpartition(":" if ":" in path else ".")
        if not module_name:
            raise InputError(f"'{path}' should have the form module:Class.")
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
        return not any(
            folder.is_relative_to(self.distrusted) and place.is_relative_to(folder)
            for folder in self.folders
        )


def _places(spec: ModuleSpec) -> list[Path]:
    """The module's file, or the package's folders."""
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(place).parent.resolve() / Path(place).name for place in places]
