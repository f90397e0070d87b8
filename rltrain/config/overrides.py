"""Dotted keys over nested settings."""

from collections.abc import Iterable, Mapping
from typing import Any

from rltrain.config import yaml_text
from rltrain.errors import InputError

_SECTIONS = ("env", "network", "params", "eval", "checkpoint", "log")


def split_override(argument: str) -> tuple[str, str]:
    key, equals, text = argument.partition("=")
    if not equals or not key.strip():
        raise InputError(f"'{argument}' is not an override. Write key=value, such as seed=3.")
    return key.strip(), text


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Command-line `key=value` words as a mapping. The last value of a key wins."""
    overrides: dict[str, Any] = {}
    for key, text in map(split_override, arguments):
        overrides.pop(key, None)
        overrides[key] = yaml_text.parse(text, f"override {key}")[0]
    return overrides


def long_form(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out `env: Name-v0`, and drop sections that were left empty."""
    given = {k: v for k, v in settings.items() if v is not None or k not in _SECTIONS}
    if isinstance(given.get("env"), str):
        given["env"] = {"id": given["env"]}
    return given


def apply_overrides(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = long_form(settings)
    for key, value in overrides.items():
        names = str(key).split(".")
        if not all(names) or len(names) > yaml_text.MAX_DEPTH:
            raise InputError(f"override '{key}' is not a dotted key, such as params.gamma.")
        for name in reversed(names):
            value = {name: value}
        result = merge(result, long_form(value))
    return result


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` laid over `base`, section by section."""
    merged = dict(base)
    for key, value in changes.items():
        mergeable = isinstance(value, dict) and isinstance(merged.get(key), dict)
        # A whole schedule replaces the old one instead of inheriting its `fraction`.
        if mergeable and not {"start", "end"} <= value.keys():
            value = merge(merged[key], value)
        merged[key] = value
    return merged


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as dotted keys."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
