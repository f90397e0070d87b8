"""Joining a Ray cluster that is already running."""

import logging
import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rltrain.errors import InputError, import_extra
from rltrain.experiments.workers.dispatcher import Dispatcher
from rltrain.experiments.workers.own_modules import copy_with_neighbours

_CONNECT_SECONDS = 5


@contextmanager
def ray_dispatcher(
    address: str, size: int | None, threads: int, modules: Sequence[Path]
) -> Iterator[Dispatcher]:
    """By default, as many workers as fill the cluster. `modules` are shipped to them."""
    # Otherwise Ray swaps a loopback address for the one that leads to a public DNS server. Nodes
    # keep their own setting, and this process takes its address from the node it joins.
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = import_extra("ray", "ray", "--ray")
    from rltrain.experiments.workers.ray_worker import RayWorker

    with tempfile.TemporaryDirectory(prefix="rltrain-modules-") as shipment:
        copy_with_neighbours(modules, Path(shipment))
        _join(ray, address, {"working_dir": shipment} if modules else None)
        try:
            cores = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
            # An actor that asks for more cores than any node has would wait for ever.
            cpus = min(threads, max(cores) or threads)
            size = size or max(1, sum(int(count // cpus) for count in cores))
            folders = list(dict.fromkeys(module.parent for module in modules))
            yield Dispatcher([RayWorker(cpus, folders) for _ in range(size)])
        finally:
            ray.shutdown()


def _join(ray: Any, address: str, runtime_env: dict[str, str] | None) -> None:
    if ray.is_initialized():
        raise InputError("This process is already connected to Ray. Call ray.shutdown() first.")
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto":
        _require_listener(address)
    try:
        ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        ray.shutdown()
        raise InputError(f"Cannot use the Ray cluster at {address}: {error}") from None


def _require_listener(address: str) -> None:
    """Ray itself retries a wrong address for minutes, and takes `local` as: start a cluster."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise InputError(
            f"--ray takes a running cluster's HOST:PORT, or auto; got '{address}'."
        ) from None
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). "
            "Give the address that `ray start --head` printed."
        ) from None
