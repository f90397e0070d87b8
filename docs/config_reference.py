"""Prints docs/config.md from the schema. Run `make docs` after changing a setting."""

from pydantic import BaseModel

from rltrain.algorithms.registry import ALGORITHMS
from rltrain.config import yaml_text
from rltrain.config.fields import Schedule, traits
from rltrain.config.schema import MAX_ENVS, MAX_LAYERS, Config
from rltrain.training.limits import MAX_ROLLOUT, MAX_WEIGHTS

INTRODUCTION = f"""\
# Config reference

<!-- Written by `make docs`. Edit the schema, not this file. -->

Only `algorithm` and `env` are required. The defaults below are the schema's. Each algorithm adjusts
some of them to the environment's spaces: `rltrain new ALGORITHM ENV` shows the ones that apply,
and `rltrain check CONFIG` shows any config in full.

An override is a dotted key and a YAML value, as in `seed=3 network.hidden=[128,128]`. A file may use
dotted keys too. `1e-3`, `5e4` and `50_000` are numbers, and a count may be `100k` or `1.5M`.
Every interval is counted in environment steps, all copies together, and falls due at the first
rollout that ends on or after it. `total_steps` rounds up likewise.

Some keys need something else in order to have an effect. Moving one from its default without that is
an error, unless an override is what switched it off, as `eval.every=0` does to a file's
`eval.episodes`. A run's own `config.yaml` always fits.

## Limits

Each is checked before anything is allocated.

| What | Limit |
|---|---|
| Config file | {yaml_text.MAX_BYTES // 1024} KiB, {yaml_text.MAX_DEPTH} levels, \
{yaml_text.MAX_VALUES:,} values with aliases expanded |
| Network | {MAX_LAYERS} layers, {MAX_WEIGHTS:,} weights |
| Environment copies | {MAX_ENVS:,} |
| One rollout | {MAX_ROLLOUT:,} steps |
| Replay, rollouts and networks together | the memory that is available |
"""
SCHEDULES = """\
Learning rates, `epsilon`, `entropy_coef`, `clip_range`, `priority_beta` and `action_noise` take a
number or a straight-line schedule, such as `{start: 1, end: 0.05, fraction: 0.2}`.
A dotted key changes only the part that it names: over a constant 0.1, `params.epsilon.end=0` falls
from 0.1 to 0.
"""


def table(model: type[BaseModel]) -> str:
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in model.model_fields.items():
        if field.description:
            value = dict(field.default) if isinstance(field.default, BaseModel) else field.default
            default = (
                "required" if field.is_required() else f"`{yaml_text.dump(value, inline=True)}`"
            )
            choices = getattr(field.annotation, "__args__", ())
            named = ", ".join(f"`{choice}`" for choice in choices if isinstance(choice, str))
            needs = "; ".join(condition.what for condition in traits(field).needs)
            notes = (named and f" One of {named}.") + (needs and f" Needs {needs}.")
            lines.append(f"| `{name}` | {default} | {field.description}{notes} |")
    return "\n".join(lines) + "\n"


def reference() -> str:
    parts = [INTRODUCTION, "## Top level\n", table(Config)]
    for name, field in Config.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            parts += [f"## `{name}`\n", table(field.annotation)]
    parts += ["## Schedules\n", SCHEDULES, table(Schedule), "## `params`\n"]
    for name, entry in ALGORITHMS.items():
        if entry.built_in:
            parts += [f"### `{name}`\n", table(entry.settings)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(reference(), end="")
