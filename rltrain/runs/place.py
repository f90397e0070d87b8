"""Where a folder is, through any change of working folder, and through renames while it is held."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Place:
    def __init__(self, path: str | Path) -> None:
        self._given = Path(path).expanduser()
        self._absolute = self._given.absolute()
        self._descriptor: int | None = None

    def __str__(self) -> str:
        return str(self.shown)

    @property
    def path(self) -> Path:
        """Absolute. For a held folder that has gone, where it last was."""
        if self._descriptor is not None and not self._is_at(self._absolute):
            with suppress(OSError):
                if self._is_at(moved := self._handle.readlink()):
                    self._absolute = moved
        return self._absolute

    @property
    def shown(self) -> Path:
        """As the user wrote it, for as long as that leads here."""
        with suppress(OSError):  # the working folder may be gone
            if self._given.absolute() == self.path:
                return self._given
        return self.path

    @property
    def pinned(self) -> Path:
        """A path to write through: it leads to the held folder, whatever takes its name."""
        if self._descriptor is None:
            return self._absolute
        if not self._is_at(self.path):
            raise OSError(errno.ENOENT, f"{self} was removed, or moved to another file system")
        return self._handle if self._handle.exists() else self.path

    @contextmanager
    def held(self) -> Iterator[None]:
        self._descriptor = os.open(self._absolute, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield
        finally:
            self._absolute = self.path
            os.close(self._descriptor)
            self._descriptor = None

    @property
    def _handle(self) -> Path:
        return Path(f"/proc/{os.getpid()}/fd/{self._descriptor}")

    def _is_at(self, path: Path) -> bool:
        assert self._descriptor is not None
        try:
            return os.path.samestat(path.stat(), os.fstat(self._descriptor))
        except OSError:
            return False
