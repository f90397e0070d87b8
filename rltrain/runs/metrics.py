"""The two logs of a run: metrics.jsonl and the TensorBoard event file."""

import json
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rltrain.config.overrides import flatten
from rltrain.runs.folder import RunFolder

EVENTS_NAME = "events.out.tfevents.0.rltrain"
# Around each event: its length, and two checksums.
_FRAME_BYTES = 16

log = logging.getLogger(__name__)


class MetricLog:
    """Appends rows to both logs, from `lengths`: where they ended at the last checkpoint.

    Rows written after that checkpoint are cut off, so a resumed run logs each step once.
    """

    def __init__(self, run: RunFolder, config: Mapping[str, Any], lengths: Sequence[int]) -> None:
        self._rows = _open_at(run, run.metrics_file.name, lengths[0], _end_of_rows)
        self._events = _open_at(run, EVENTS_NAME, lengths[1], _end_of_events)
        self._records = RecordWriter(self._events)
        if self._events.tell() == 0:
            self._event(file_version="brain.Event:2")
            hyperparameters = {
                key: value if isinstance(value, bool | int | float | str) else json.dumps(value)
                for key, value in flatten(config).items()
            }
            self._event(summary=hparams_pb(hyperparameters))

    def write(self, step: int, row: Mapping[str, float]) -> None:
        self._rows.write(json.dumps({"step": step, **row}).encode() + b"\n")
        self._rows.flush()
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in row.items()]
        self._event(step=step, summary=Summary(value=values))

    def sync(self) -> list[int]:
        """Make the rows durable, and say where each log ends."""
        for file in (self._rows, self._events):
            os.fsync(file.fileno())
        return [self._rows.tell(), self._events.tell()]

    def close(self) -> None:
        self._rows.close()
        self._events.close()

    def _event(self, **fields: Any) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._events.flush()


def _open_at(run: RunFolder, name: str, length: int, end_of: Callable[[bytes], int]) -> BinaryIO:
    # A link in a stranger's folder must not lead this write to another file.
    file = open(run.pinned / name, "a+b", opener=lambda p, f: os.open(p, f | os.O_NOFOLLOW, 0o666))  # noqa: SIM115
    file.seek(0)
    if (end := end_of(file.read(length))) < length:
        log.warning("%s was cut short. It goes on from its last whole row.", run.shown / name)
    file.seek(file.truncate(end))
    return file


def _end_of_rows(content: bytes) -> int:
    return content.rfind(b"\n") + 1


def _end_of_events(content: bytes) -> int:
    end = 0
    while True:
        size = int.from_bytes(content[end : end + 8], "little")
        if not size or end + size + _FRAME_BYTES > len(content):
            return end
        end += size + _FRAME_BYTES
