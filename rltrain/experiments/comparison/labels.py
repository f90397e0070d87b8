"""Which settings make runs different, and short labels that tell groups apart."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rltrain.config.fields import Role
from rltrain.config.overrides import merge
from rltrain.config.roles import has_role
from rltrain.config.saved_settings import is_among, with_defaults
from rltrain.experiments.comparison.reading import Run
from rltrain.experiments.settings import completed, identity

Settings = Mapping[str, Any]

# Where earlier releases cut every episode, and few environments ever get to.
_FORMER_CAP = with_defaults({})["env.episode_cap"]
# Up to this many differences are all named, even where fewer would tell the groups apart.
_SHORT_LABEL = 3
_NORMALIZING = ("env.normalize_obs", "env.normalize_reward")
# Gymnasium's own observation wrappers, but for the one that skips steps too.
_OBSERVING = re.compile(r"(gymnasium\.wrappers[.:])?(?!MaxAndSkip)\w+Observation")


def split_settings(run: Run) -> tuple[Settings, Settings]:
    """The settings that define what the run is scored on, and those that define the method."""
    changes = run.config["eval"].get("env", {}) if run.evaluated else {}
    trained = _flat(run.config)
    judged = _flat(merge(run.config, {"env": changes})) if changes else trained
    environment = {k: v for k, v in judged.items() if has_role(k, Role.TASK) or v != trained.get(k)}
    # How a policy observes is part of its method, unless evaluation alone adds it.
    environment["env.wrappers"] = [
        wrapper
        for wrapper in judged.get("env.wrappers") or ()
        if not (_only_observes(wrapper, run) and wrapper in trained.get("env.wrappers", ()))
    ]
    if run.metric != "return":
        environment["eval.metric"] = run.metric
    method = {
        key: _brief(value)
        for key, value in trained.items()
        if not (value is None or is_among(key, ["eval.env", "eval.metric"]))
    }
    if method.get("env.episode_cap") == _FORMER_CAP:
        del method["env.episode_cap"]
    # Runs of earlier releases have other values for these, which often come to the same.
    if run.record.seeds_every_reset:
        method["env.seeding"] = "episode"
    if not any(map(method.get, _NORMALIZING)):
        method.pop("env.assume_unit_scale", None)
    method["eval"] = "on" if run.evaluated else "off"
    if start := run.record.init_from:
        # Seeds that each go on from their own seed of an earlier sweep belong together.
        method["init_from"] = re.sub(rf"\bseed-{run.config['seed']}\b", "seed-*", start)
    if run.record.source_changed_at is not None:
        method["source_changed_at"] = run.record.source_changed_at
    return environment, method


def differing_keys(everyone: Sequence[Settings]) -> list[str]:
    keys = dict.fromkeys(key for settings in everyone for key in settings)
    return [key for key in keys if _count_kinds(everyone, [key]) > 1]


def environment_label(environment: Settings) -> str:
    """The id, and whatever was changed about it."""
    words = [environment["env.id"]]
    for key, value in environment.items():
        if key.startswith("env.kwargs.") or (key != "env.id" and value not in (None, [])):
            words.append(f"{re.sub(r'^env[.](kwargs[.])?', '', key)}={as_text(_brief(value))}")
    return " ".join(words)


def method_labels(methods: Sequence[Settings]) -> tuple[list[str], list[str]]:
    """A label for each method on one environment, and the differences that labels leave out.

    Algorithms differ in nearly every default, so settings are named only within an algorithm.
    """
    families: dict[str, list[Settings]] = {}
    for method in methods:
        families.setdefault(method["algorithm"], []).append(method)
    named, unnamed = {}, []
    for algorithm, family in families.items():
        keys = differing_keys(family)
        named[algorithm] = keys if len(keys) <= _SHORT_LABEL else _telling_keys(family, keys)
        unnamed += [key for key in keys if key not in named[algorithm]]

    def label(method: Settings) -> str:
        algorithm = method["algorithm"]
        words = [
            f"{key.removeprefix('params.')}={as_text(method.get(key))}"
            for key in named[algorithm]
            if key != "eval" or method[key] == "off"
        ]
        return " ".join([algorithm, *words] if len(families) > 1 or not words else words)

    return list(map(label, methods)), list(dict.fromkeys(unnamed))


def as_text(value: Any) -> str:
    """As it would be typed in an override."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_text, value)) + "]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _flat(config: Settings) -> dict[str, Any]:
    flat = _schedules_as_text(completed(config))
    # Empty is the same as absent: `kwargs: {}` flattens to other keys than `kwargs: {g: 1}`.
    return {k: v for k, v in flat.items() if v != {} and not has_role(k, Role.INCIDENTAL)}


def _only_observes(wrapper: Any, run: Run) -> bool:
    name = str(wrapper.get("id") if isinstance(wrapper, dict) else wrapper)
    return name in run.record.observation_wrappers or bool(_OBSERVING.fullmatch(name))


def _telling_keys(family: Sequence[Settings], keys: list[str]) -> list[str]:
    """Few keys that tell all methods apart. The rest vary only along with these."""

    def merit(key: str) -> tuple[int, bool, bool]:
        # A switch such as `table` sets the defaults of numbers, never the other way round.
        is_switch = any(isinstance(method.get(key), bool) for method in family)
        return _count_kinds(family, [*chosen, key]), key.startswith("params."), is_switch

    chosen: list[str] = []
    kinds = _count_kinds(family, keys)
    while _count_kinds(family, chosen) < kinds:
        chosen.append(max(keys, key=merit))
    return [key for key in keys if key in chosen]


def _count_kinds(everyone: Sequence[Settings], keys: Sequence[str]) -> int:
    return len({tuple(identity(settings.get(key)) for key in keys) for settings in everyone})


def _schedules_as_text(flat: Settings) -> dict[str, Any]:
    """A schedule is one setting, not three."""
    shown = {}
    for key, value in flat.items():
        name = key.rpartition(".")[0]
        parts = [flat.get(f"{name}.{part}") for part in ("start", "end", "fraction")]
        if key.startswith("params.") and None not in parts:
            start, end, fraction = parts
            shown[name] = f"{start}→{end}" + ("" if fraction == 1 else f"@{fraction}")
        else:
            shown[key] = value
    return shown


def _brief(setting: Any) -> Any:
    """With the classes in a list, such as wrappers, each as one word."""
    if isinstance(setting, list):
        return list(map(_brief, setting))
    if isinstance(setting, dict) and "id" in setting:
        return f"{setting['id']}{as_text(setting.get('kwargs') or '')}"
    return setting
