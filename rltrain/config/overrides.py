"""Dotted keys over nested settings."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rltrain.config import yaml_text
from rltrain.config.objects import is_environment, with_objects_named
from rltrain.config.yaml_text import KeyPath
from rltrain.errors import InputError

_SECTIONS = ("env", "network", "params", "eval", "checkpoint", "log")
_SCHEDULE = {"start", "end", "fraction"}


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


def key_path(names: Iterable[Any]) -> KeyPath:
    """Nested and dotted names as one path. Ours may be in any case, with `-` or ` ` for `_`."""
    path: list[str] = []
    for name in ".".join(map(str, names)).split("."):
        ours = not path or (len(path) == 1 and path[0] != "params")
        path.append(re.sub(r"[-\s]", "_", name.lower()) if ours else name)
    return tuple(path)


def entries(settings: Mapping[Any, Any]) -> Iterator[tuple[KeyPath, Any]]:
    """Each setting of a config with its path, which its key may spell with dots."""
    for key, value in long_form(settings).items():
        if key_path([key]) in [(name,) for name in _SECTIONS] and isinstance(value, dict) and value:
            yield from (((str(key), str(name)), item) for name, item in value.items())
        else:
            yield (str(key),), value


def long_form(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out `env: Name-v0`, and drop sections that were left empty."""
    given = {k: v for k, v in settings.items() if v is not None or k not in _SECTIONS}
    if is_environment(given.get("env")):
        given["env"] = {"id": given["env"]}
    return given


def apply_overrides(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = long_form(settings)
    for key, value in overrides.items():
        names = key_path([key])
        if not all(names) or len(names) > yaml_text.MAX_DEPTH:
            raise InputError(f"override '{key}' is not a dotted key, such as params.gamma.")
        for name in reversed(names):
            value = {name: value}
        result = merge(result, long_form(value))
    if "env" in result:
        result["env"] = with_objects_named(result["env"])
    if isinstance(result.get("eval"), dict) and "env" in result["eval"]:
        result["eval"] = result["eval"] | {"env": with_objects_named(result["eval"]["env"])}
    return result


def with_env(overrides: Mapping[str, Any] | None, env: Any) -> dict[str, Any]:
    """An `env=` argument, as the first of the overrides."""
    return ({} if env is None else {"env": env}) | dict(overrides or {})


def as_text_can_hold(key: str, value: Any) -> Any:
    """An override's value, with any object in it named as a config would name it."""
    path = key_path([key])
    if "env" not in path[:2] or value is None:
        return value
    named: Any = apply_overrides({}, {key: value})
    for name in path:
        named = named[name]
    return named["id"] if isinstance(named, dict) and is_environment(value) else named


def merge(
    base: Mapping[str, Any], changes: Mapping[str, Any], under: KeyPath = ()
) -> dict[str, Any]:
    """`changes` laid over `base`, section by section."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and key in base:
            if under == ("params",) and value.keys() & _SCHEDULE:
                value = _change_schedule(base[key], value)
            elif isinstance(base[key], dict):
                value = merge(base[key], value, (*under, key))
        merged[key] = value
    return merged


def _change_schedule(old: Any, new: dict[str, Any]) -> dict[str, Any]:
    """A schedule that is written whole replaces the old one. A part changes only that part.

    Parts that add up to both ends get `fraction: null`, which leaves that to the default.
    """

    def is_whole(schedule: dict[str, Any]) -> bool:
        return {"start", "end"} <= schedule.keys() and schedule.get("fraction", 1) is not None

    if is_whole(new):
        return {"fraction": 1.0} | new
    named = {name: part for name, part in new.items() if (name, part) != ("fraction", None)}
    if old is None:
        return named
    old = old if isinstance(old, dict) else {"start": old, "end": old}
    return {"fraction": 1.0 if is_whole(old) else None} | old | named


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as dotted keys."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
