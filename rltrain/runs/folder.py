"""A run's folder: claiming it, locking it, and its config and status files."""

import itertools
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rltrain.errors import InputError
from rltrain.runs import atomic

FORMAT = 1
_LOCK = ".lock"
# Long enough to outwait a process that only looks whether the run is live.
_LOCK_PATIENCE_SECONDS = 0.5


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.yaml"
        self.record_file = self.path / "run.json"
        self.metrics_file = self.path / "metrics.jsonl"
        self.checkpoints = self.path / "checkpoints"
        self.videos = self.path / "videos"

    @classmethod
    def create_under(cls, parent: Path) -> "RunFolder":
        """A new folder named after the time. `mkdir` decides between simultaneous runs."""
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = itertools.chain([stamp], (f"{stamp}-{n}" for n in itertools.count(2)))
        with writing_to(parent):
            parent.mkdir(parents=True, exist_ok=True)
            while True:
                path = parent / next(names)
                try:
                    path.mkdir()
                except FileExistsError:
                    continue
                return cls(path)

    @classmethod
    def existing(cls, path: str | Path) -> "RunFolder":
        folder = cls(path)
        if folder.holds_run():
            return folder
        inside = sorted(folder.path.glob(f"*/{folder.record_file.name}"))
        hint = f" Did you mean {inside[-1].parent}?" if inside else ""
        problem = "is not a run folder" if folder.path.exists() else "does not exist"
        raise InputError(f"{folder.path} {problem}.{hint}")

    def holds_run(self) -> bool:
        """Other tools write a run.json too, so its presence is not enough."""
        try:
            record = json.loads(self.record_file.read_bytes())
        except (OSError, ValueError):
            return False
        return isinstance(record, dict) and {"format", "id", "status"} <= record.keys()

    def require_empty(self) -> None:
        with writing_to(self.path):
            entries = list(self.path.iterdir()) if self.path.exists() else []
        if any(entry.name != _LOCK and not atomic.is_partial(entry) for entry in entries):
            mend = "Add --resume to continue it, or choose" if self.holds_run() else "Choose"
            raise InputError(f"{self.path} already holds something. {mend} another --out.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer. The system frees the lock when the process dies."""
        with writing_to(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock = self._try_lock(_LOCK_PATIENCE_SECONDS)
        if lock is None:
            raise InputError(f"{self.path} is in use by a running rltrain. Stop that one first.")
        try:
            yield
        finally:
            lock.release()

    def clear(self) -> None:
        """Take back a run that was refused before its first step."""
        shutil.rmtree(self.checkpoints, ignore_errors=True)
        for file in (self.config_file, self.record_file, self.path / _LOCK):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            self.path.rmdir()

    def make_ready(self) -> None:
        """Clear a killed writer's leftovers, and refuse a link that would lead writes elsewhere."""
        for folder in (self.checkpoints, self.videos):
            if folder.is_symlink():
                raise InputError(
                    f"{folder} is a link, and a run writes only inside its own folder."
                )
        self.checkpoints.mkdir(exist_ok=True)
        for folder in (self.path, self.checkpoints, self.videos):
            atomic.remove_partial_files(folder)

    def read_record(self) -> dict[str, Any]:
        """The content of run.json."""
        try:
            record = json.loads(self.record_file.read_bytes())
            newer = record["format"] > FORMAT
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot read {self.record_file}: {error}") from None
        if newer:
            raise InputError(f"{self.path} was written by a newer rltrain. Upgrade rltrain.")
        return record

    def write_record(self, record: dict[str, Any]) -> None:
        atomic.write_text(self.record_file, json.dumps({"format": FORMAT, **record}, indent=2))

    def status(self) -> str:
        """As in run.json, but `killed` for a run that says `running` and has no process."""
        if (status := self.read_record()["status"]) != "running":
            return status
        lock = self._try_lock(0)
        if lock is None:
            return "running"
        status = self.read_record()["status"]
        lock.release()
        return "killed" if status == "running" else status

    def _try_lock(self, timeout: float) -> Any:
        import filelock  # slow to import, and a config error must come quickly

        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=timeout)
        except filelock.Timeout:
            return None
        return lock


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
