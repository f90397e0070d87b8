"""The errors that rltrain reports as a message instead of a traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any


class RltrainError(Exception):
    """A problem whose message says all there is to say."""

    exit_status = 1


class InputError(RltrainError):
    """A mistake in a command, a config or a file."""

    exit_status = 2


class RunFailed(RltrainError):
    """Training or evaluation could not go on. A failed `fit` carries its `result`."""

    result: Any = None


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after a checkpoint."""

    def __init__(self, signal_number: int, result: Any) -> None:
        super().__init__(signal_number, result)
        self.exit_status = 128 + signal_number
        self.result = result


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence naming the nearest valid choice, or all of them when none is near."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).lower(), by_lowercase, n=1)
    if nearest:
        return f"Did you mean '{by_lowercase[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_lowercase.values())}."


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(
        f"{purpose} needs the '{extra}' extra. In rltrain's folder, run: pip install \".[{extra}]\""
    )


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(purpose, extra) from error
