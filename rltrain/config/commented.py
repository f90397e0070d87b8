"""A config as YAML in which each key carries its description."""

import textwrap
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from rltrain.config import yaml_text

_COMMENT_COLUMN = 30
_WIDTH = 100


def commented_yaml(model: BaseModel, sections: Mapping[str, BaseModel]) -> str:
    """The model's plain keys, then `sections` in place of its own."""
    nested = {name for name, value in model if isinstance(value, BaseModel | dict)}
    lines = list(_lines(model, "", skip=nested))
    for name, section in sections.items():
        lines += ["", f"{name}:", *_lines(section, "  ")]
    return "\n".join(lines) + "\n"


def _lines(model: BaseModel, indent: str, skip: set[str] | None = None) -> Iterator[str]:
    for name, value in model.model_dump(exclude=skip).items():
        setting = f"{indent}{name}: {yaml_text.dump(value, inline=True)}"
        comment = (type(model).model_fields[name].description or "").replace("`", "")
        beside = f"{setting:<{_COMMENT_COLUMN - 2}}  # {comment}" if comment else setting
        if len(beside) <= _WIDTH:
            yield beside
        else:
            margin = f"{indent}# "
            yield from textwrap.wrap(
                comment, _WIDTH, initial_indent=margin, subsequent_indent=margin
            )
            yield setting
