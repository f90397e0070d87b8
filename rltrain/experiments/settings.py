"""Settings as dotted keys, for telling whether two runs are the same."""

from collections.abc import Mapping
from typing import Any

from rltrain.algorithms.registry import ALGORITHMS
from rltrain.config.loading import parse_document
from rltrain.config.overrides import flatten
from rltrain.config.roles import as_it_began
from rltrain.runs.folder import RunFolder


def settings_of(run: RunFolder) -> dict[str, Any]:
    return completed(parse_document(run.stored_config(), str(run.config_file)).values)


def completed(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored config, with the keys that rltrain has gained since. It imports no user's module."""
    algorithm = ALGORITHMS.get(str(stored.get("algorithm")))
    return flatten(as_it_began(stored, algorithm.settings if algorithm else None))


def identity(value: Any) -> str:
    """Equal for equal settings, whatever their order."""
    if isinstance(value, dict):
        return repr(sorted((str(key), identity(item)) for key, item in value.items()))
    return repr(list(map(identity, value)) if isinstance(value, list | tuple) else value)
