"""An exception in the user's environment or callback, shown as the user's own traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rltrain.envs import hangs
from rltrain.errors import RltrainError, RunFailed
from rltrain.stop_signals import Stuck

_PACKAGE = str(Path(__file__).parents[1])
# Every way for an environment's code to fail.
FAILURES = (Exception, SystemExit, Stuck)


class EnvironmentHung(RunFailed):
    """A call did not return, and a signal ended the wait."""

    def __init__(self, message: str = "The environment did not answer.") -> None:
        super().__init__(message)


@contextmanager
def blaming_environment() -> Iterator[None]:
    hangs.watch()
    try:
        yield
    except FAILURES as error:
        if isinstance(error, RltrainError):
            raise
        raise environment_failure(error) from error


@contextmanager
def blaming_callback(name: str) -> Iterator[None]:
    try:
        yield
    except RltrainError:
        raise
    except (Exception, SystemExit) as error:
        raise _failure_of(f"The callback {name}", error) from error


def environment_failure(error: BaseException) -> RunFailed:
    return EnvironmentHung() if isinstance(error, Stuck) else _failure_of("The environment", error)


def _failure_of(culprit: str, error: BaseException) -> RunFailed:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith(_PACKAGE) and not frame.filename.endswith("contextlib.py")
    ]
    what = "called sys.exit()" if isinstance(error, SystemExit) else "raised an exception"
    return RunFailed(f"{culprit} {what}:\n" + "".join(report.format()).rstrip())
