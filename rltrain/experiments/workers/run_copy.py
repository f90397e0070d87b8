"""Keeping a copy of a run folder on another machine, so that the copy can always be resumed."""

import os
from pathlib import Path
from typing import Protocol

from rltrain.runs import atomic
from rltrain.runs.folder import RunFolder

PIECE_BYTES = 32 * 2**20

Listing = dict[str, tuple[int, int, int]]


class Source(Protocol):
    def read(self, name: str, offset: int) -> bytes: ...


class Files:
    """A run folder on this machine, as a `Source` and as the target of a copy."""

    def __init__(self, path: Path) -> None:
        self.run = RunFolder(path)

    def listing(self) -> Listing:
        """Each file's size, and what tells one version of it from the next."""
        root = self.run.path
        files = [*root.glob("[!.]*"), *root.glob("[!.]*/[!.]*")]
        return {
            str(file.relative_to(root)): (status.st_size, status.st_mtime_ns, status.st_ino)
            for file in files
            if file.is_file() and not file.is_symlink() and (status := file.stat())
        }

    def read(self, name: str, offset: int) -> bytes:
        with (self.run.path / name).open("rb") as file:
            file.seek(offset)
            return file.read(PIECE_BYTES)

    def update_from(self, source: Source, listing: Listing, copied: Listing, ended: bool) -> None:
        """Fetch what differs between `copied` and `listing`. A kill at any moment is safe."""
        run = self.run
        if run.record_file.name not in listing:
            return  # the original is gone, which makes this the only copy

        def turn(name: str) -> int:
            if run.path / name == run.record_file:
                # It marks the folder as a run's, but may say `completed` only once all is there.
                return 3 if ended and run.holds_run() else 0
            # A checkpoint refers to places in the logs.
            return 2 if (run.path / name).parent == run.checkpoints else 1

        for name in sorted(listing, key=turn):
            if listing[name] != copied.get(name):
                path = run.path / name
                path.parent.mkdir(parents=True, exist_ok=True)
                offsets = range(0, listing[name][0], PIECE_BYTES)
                pieces = (source.read(name, offset) for offset in offsets)
                if path == run.metrics_file or "tfevents" in name:
                    _extend(path, b"".join(pieces))
                    continue
                with atomic.replacing(path) as partial, partial.open("wb") as file:
                    file.writelines(pieces)
        for name in copied.keys() - listing.keys():
            (self.run.path / name).unlink(missing_ok=True)


def _extend(log: Path, content: bytes) -> None:
    """Write in place, since TensorBoard and `tail -f` keep reading the file that they opened."""
    with open(log, "a+b", opener=lambda p, flags: os.open(p, flags | os.O_NOFOLLOW, 0o666)) as file:
        file.seek(0)
        old = file.read()
        kept = len(old)
        if not content.startswith(old):  # a resumed run has dropped its last rows
            kept = file.truncate(len(os.path.commonprefix([old, content])))  # noqa: RUF071
        file.write(content[kept:])
        file.flush()
        os.fsync(file.fileno())
