"""Which checkpoint files a run keeps, and how a user's target leads to one of them."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from rltrain.errors import InputError
from rltrain.runs.folder import RunFolder
from rltrain.runs.tensor_file import DamagedFile, TensorFile

POLICY = "policy"
STATE = "state"
# While a run is unfinished, the older one is the fallback when the newest is damaged.
STATES_KEPT = 2

log = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, run: RunFolder) -> None:
        self.folder = run.shown / run.checkpoints.name
        self.best = self.folder / "best.safetensors"
        self.initial = self.folder / "initial.safetensors"

    def path(self, kind: str, step: int) -> Path:
        return self.folder / f"{kind}-{step:010d}.safetensors"

    def by_step(self, kind: str) -> dict[int, Path]:
        """Files of one kind, newest first."""
        name = re.compile(rf"{kind}-([0-9]+)\.safetensors")
        found = {int(m[1]): p for p in self.folder.glob("*") if (m := name.fullmatch(p.name))}
        return dict(sorted(found.items(), reverse=True))

    def prune(self, step: int, policies_kept: int, finished: bool) -> None:
        """After a save at `step`: drop old files, and those of a future that was rolled back."""
        for kind, kept in ((POLICY, policies_kept), (STATE, 1 if finished else STATES_KEPT)):
            files = self.by_step(kind)
            for other in files.keys() - [other for other in files if other <= step][:kept]:
                files[other].unlink()

    def newest_state(self) -> TensorFile | None:
        return _first_intact(self.by_step(STATE).values(), STATE)


def open_policy(target: str | Path, *, last: bool = False) -> TensorFile:
    """A policy file itself, or a run folder's best or newest one."""
    path = Path(target).expanduser()
    if path.is_file():
        return TensorFile(path, POLICY)
    checkpoints = Checkpoints(RunFolder.existing(path))
    candidates = list(checkpoints.by_step(POLICY).values())
    if not last and checkpoints.best.exists():
        candidates.insert(0, checkpoints.best)
    policy = _first_intact(candidates, POLICY)
    if policy is None:
        raise InputError(f"{path} has no checkpoint yet.")
    return policy


def folder_that_came_with(checkpoint: Path) -> Path | None:
    """Its run folder; or else its own, unless the user has chosen to work in there."""
    folder = checkpoint.absolute().parent.resolve()
    if folder.name == "checkpoints" and RunFolder(folder.parent).config_file.exists():
        return folder.parent
    runs = [place for place in (folder, *folder.parents) if RunFolder(place).holds_run()]
    if runs:
        return runs[0]
    return None if Path.cwd().is_relative_to(folder) else folder


def _first_intact(paths: Iterable[Path], kind: str) -> TensorFile | None:
    damage: list[DamagedFile] = []
    for path in paths:
        try:
            file = TensorFile(path, kind)
        except DamagedFile as error:
            damage.append(error)
            continue
        for skipped in damage:
            log.warning("%s Using %s instead.", skipped, path.name)
        return file
    if damage:
        raise damage[0]
    return None
