"""An exception in the user's environment, shown as the user's own traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rltrain.errors import RltrainError, RunFailed

_PACKAGE = str(Path(__file__).parents[1])


@contextmanager
def blaming_environment() -> Iterator[None]:
    try:
        yield
    except RltrainError:
        raise
    except Exception as error:
        raise environment_failure(error) from error


def environment_failure(error: Exception) -> RunFailed:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith(_PACKAGE) and not frame.filename.endswith("contextlib.py")
    ]
    return RunFailed("The environment raised an exception:\n" + "".join(report.format()).rstrip())
