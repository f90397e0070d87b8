"""A search space: dotted keys, each with a range or a list of choices."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import model_validator

from rltrain.config import yaml_text
from rltrain.config.fields import Number, Section, option
from rltrain.config.loading import Document
from rltrain.config.overrides import flatten
from rltrain.config.saved_settings import is_among
from rltrain.errors import InputError
from rltrain.planning.plan import Plan
from rltrain.planning.unused import refuse_unused

Space = dict[str, BaseDistribution]
SpaceSource = str | Path | Mapping[str, Any]
Planner = Callable[[dict[str, Any]], Plan]

_DEFAULTS = Path(__file__).with_name("default_spaces.yaml")
_FORMS = "a list of choices, or a range such as {low: 1e-4, high: 1e-2, log: true}"


class Range(Section):
    low: Number = option(..., "The least value.")
    high: Number = option(..., "The greatest value.")
    log: bool = option(False, "Spread the draws evenly over orders of magnitude.")

    @model_validator(mode="after")
    def _require_order(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low should be less than high.")
        if self.log and self.low <= 0:
            raise ValueError("with log, low should be above 0.")
        return self


def load_space(document: Document | None, plan_with: Planner, fixed: Iterable[str]) -> Space:
    """Every bound and choice is tried on the config. Keys in `fixed` are not searched."""
    document = document or _default_for(plan_with({}))
    space = {}
    for key, given in _entries(document.values).items():
        if key == "seed":
            raise document.problem(key, "is not a hyperparameter. Use --seeds.")
        if is_among(key, ["eval.env", "eval.metric"]):
            raise document.problem(key, "decides what a score means, so all trials share it.")
        if is_among(key, fixed):
            continue
        space[key] = _distribution(document, key, given, plan_with)
    if not space:
        raise InputError(f"{document.source} leaves nothing to search.")
    return space


def as_overrides(params: Mapping[str, Any]) -> dict[str, Any]:
    """Optuna's parameters as settings. It stores only scalars, so choices are kept as YAML."""
    return {k: yaml_text.parse(v, k)[0] if isinstance(v, str) else v for k, v in params.items()}


def refuse_unused_in(space: Space, plan_with: Planner, is_default: bool) -> None:
    """Refuse settings, fixed or searched, that would have no effect in any trial."""
    choices = {key: getattr(values, "choices", ()) for key, values in space.items()}
    plans = [plan_with({})]
    for key, values in space.items():
        # Another key's choices may be what gives this one its effect.
        excused = is_default or any(choices[other] for other in space if other != key)
        for value in choices[key] or [vars(values)["high"]]:
            plan = plan_with(as_overrides({key: value}))
            unused = [u for u in plan.unused if not (excused and is_among(u.key, [key]))]
            plans.append(replace(plan, unused=tuple(unused)))
    refuse_unused(plans)


def read_space(source: SpaceSource) -> Document:
    if isinstance(source, Mapping):
        return Document(dict(source), "the space")
    values, lines = yaml_text.parse(yaml_text.read(Path(source).expanduser()), str(source))
    if not isinstance(values, dict):
        raise InputError(f"{source} should give each dotted key {_FORMS}.")
    # A dotted key has the same line as its nested form would.
    lines = {tuple(".".join(path).split(".")): line for path, line in lines.items()}
    return Document(values, str(source), lines=lines)


def _default_for(plan: Plan) -> Document:
    name = plan.algorithm.name + (" with a table" if plan.settings.uses_table() else "")
    if plan.config.params.get("objective") == "kl_penalty":
        name += " with a KL penalty"
    if (space := read_space(_DEFAULTS).values.get(name)) is None:
        raise InputError(f"{plan.algorithm.name} has no default search space. Give one: --space.")
    settings = flatten(plan.config.model_dump())
    # What the config schedules stays a schedule, and what it keeps constant stays constant.
    keys = {key: f"{key}.start" if f"{key}.start" in settings else key for key in space}
    values = {keys[key]: given for key, given in space.items() if keys[key] in settings}
    return Document(values, "The default space")


def _entries(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, given in values.items():
        if isinstance(given, dict) and given and not given.keys() & Range.model_fields.keys():
            entries |= _entries(given, f"{prefix}{name}.")
        else:
            entries[f"{prefix}{name}"] = given
    return entries


def _distribution(document: Document, key: str, given: Any, plan_with: Planner) -> BaseDistribution:
    def resolved(value: Any) -> Any:
        try:
            return flatten(plan_with({key: value}).config.model_dump()).get(key)
        except InputError as error:
            raise document.problem(key, str(error).removeprefix(f"override {key}: ")) from None

    if isinstance(given, list | tuple) and given:
        for choice in given:
            resolved(choice)
        texts = dict.fromkeys(yaml_text.dump(choice, inline=True) for choice in given)
        return CategoricalDistribution(list(texts))
    if not isinstance(given, dict):
        raise document.problem(key, f"should be {_FORMS}.")
    bounds = document.validate(Range, given, tuple(key.split(".")))
    # The setting decides, not the spelling: gamma from 0 to 1 is not a choice of two.
    low, high = resolved(given["low"]), resolved(given["high"])
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=bounds.log)
    return FloatDistribution(bounds.low, bounds.high, log=bounds.log)
