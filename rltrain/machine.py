"""The cores and the memory that this process may use, under a container's or a job's limits."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN = Path("/proc/self")


def usable_cores() -> int:
    """Those that this process may run on, and no more than its quota of CPU time fills."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def available_memory() -> int:
    """Bytes, counting those that this process already holds."""
    import psutil

    available = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    for group in _control_groups("memory"):
        available = min([available, *_numbers(group, "memory.max", "memory.limit_in_bytes")])
    return available


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups, v1 and v2, and of their parents, which bind it too."""
    memberships = [line.split(":", 2) for line in _read(_OWN / "cgroup").splitlines()]
    for mount in _read(_OWN / "mountinfo").splitlines():
        _, _, _, root, folder, *_, kind, _, options = mount.split(" ")
        # Version 2 has one hierarchy, which names no controller.
        wanted = "" if kind == "cgroup2" else controller
        if kind == "cgroup2" or (kind == "cgroup" and controller in options.split(",")):
            for _, controllers, path in memberships:
                if wanted in controllers.split(","):
                    own = PurePosixPath(path)
                    inside = own.relative_to(root) if own.is_relative_to(root) else PurePosixPath()
                    yield from (Path(folder, level) for level in (inside, *inside.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Where there is no limit, a file is missing, or says `max` or -1."""
    return [int(word) for name in files for word in _read(group / name).split() if word.isdigit()]


def _read(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""
