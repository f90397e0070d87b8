"""How the process ends: exit statuses, a second Ctrl-C, and no slow teardown."""

import atexit
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from rltrain import streams
from rltrain.engine.compiler import runtime
from rltrain.errors import Interrupted, RltrainError
from rltrain.stop_signals import listen_in_thread

_SHOW_CURSOR = b"\x1b[?25h\n"


def run_and_exit(command: Callable[[], object]) -> NoReturn:
    streams.outlast_readers()
    runtime.own_process()
    _exit_on_second_interrupt()
    status = _status_of(command)
    # Tearing TensorFlow's modules down takes most of a second, and saves nothing.
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _status_of(command: Callable[[], object]) -> int:
    try:
        command()
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except RltrainError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt as stop:
        return stop.exit_status if isinstance(stop, Interrupted) else 128 + signal.SIGINT
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def _exit_on_second_interrupt() -> None:
    interrupts = 0

    def count(number: int) -> None:
        nonlocal interrupts
        interrupts += number == signal.SIGINT
        if interrupts == 2:
            if os.isatty(2):
                os.write(2, _SHOW_CURSOR)
            os._exit(128 + signal.SIGINT)

    listen_in_thread(count)
