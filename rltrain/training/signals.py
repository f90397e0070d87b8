"""Turning SIGINT and SIGTERM into a request to save and stop."""

import signal
import threading
from types import FrameType
from typing import Any, Self


class StopRequest:
    """While `patient`, the first signal only sets `signal_number`. Otherwise it raises."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self.patient = False
        self._previous: dict[int, Any] = {}

    def __bool__(self) -> bool:
        return self.signal_number is not None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, _: FrameType | None) -> None:
        # Schedulers and `timeout` repeat SIGTERM, so only a second Ctrl-C gives up the save.
        repeated = self.signal_number == number == signal.SIGINT
        self.signal_number = self.signal_number or number
        if repeated or not self.patient:
            raise KeyboardInterrupt
