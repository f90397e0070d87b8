"""The cores and the memory that this process may use."""

import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """Those that this process may run on, which on a cluster are fewer than the machine's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def available_memory() -> int:
    import psutil

    available = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    # A container's limit; the file is missing or says "max" where there is none.
    with suppress(OSError, ValueError):
        available = min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available
