"""YAML as people type it: `1e-3` is a number, `010` is ten, and a repeated key is an error."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from rltrain.config.objects import Live
from rltrain.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 20_000

KeyPath = tuple[str, ...]

_TAG = "tag:yaml.org,2002:"
_DIGITS = r"[0-9][0-9_]*"
_SCALARS = {
    "null": r"~|null|Null|NULL|None|",
    "bool": r"(?i:true|false|yes|no|on|off)",
    "int": rf"[-+]?{_DIGITS}",
    "float": rf"[-+]?({_DIGITS}\.?[0-9_]*|\.{_DIGITS})([eE][-+]?[0-9]+)?|(?i:[-+]?\.inf|\.nan)",
    "merge": r"<<",
}
_RESOLVERS: Any = {
    None: [(_TAG + tag, re.compile(rf"({form})\Z")) for tag, form in _SCALARS.items()]
}
# Blanks that editors and web pages put for a space. A tab that indents has no certain width.
_ODD_SPACE = "[\t\xa0\u2000-\u200a\u202f\u3000]"
_BLANKS = re.compile(rf"(?P<indent>^ *\t[ \t]*(?=[^\s#\0]))|{_ODD_SPACE}", re.MULTILINE)


class DottedThousands(float):
    """`50.000`, which is fifty thousand in much of the world. A count must not take it as 50."""


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = _RESOLVERS
    depth = 0
    values = 0

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._blanked = _BLANKS.sub(lambda found: found["indent"] or " ", self.buffer)

    def peek(self, index: int = 0) -> str:
        """The scanner finds the structure here, and takes the values from the text as it is."""
        return self._blanked[self.pointer + index]

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.values += 1
        _check_limits(self.depth, self.values)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Dumper(yaml.SafeDumper):
    yaml_implicit_resolvers = _RESOLVERS

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Loader.add_constructor(_TAG + "int", lambda _, node: int(str(node.value).replace("_", "")))
_Dumper.add_representer(DottedThousands, lambda dumper, n: dumper.represent_float(float(n)))


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar(_TAG + "str", text, '"' if re.search(_ODD_SPACE, text) else None)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(Live, lambda dumper, live: _represent_text(dumper, str(live)))


def _construct_float(loader: _Loader, node: yaml.ScalarNode) -> float:
    number = loader.construct_yaml_float(node)
    return DottedThousands(number) if re.fullmatch(r"[1-9]\d{0,2}\.000", node.value) else number


_Loader.add_constructor(_TAG + "float", _construct_float)


def read(path: Path) -> bytes:
    """No more of the file than `parse` needs to refuse it."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def parse(text: str | bytes, source: str) -> tuple[Any, dict[KeyPath, int]]:
    """The document's value, and the line of each key. `source` names it in messages."""
    try:
        if len(text) > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES // 1024} KiB")
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None, {}
        lines = {}
        # Aliases are followed here, so a small file cannot expand into a huge value.
        for count, (path, line) in enumerate(_walk(root, ())):
            _check_limits(len(path), count)
            lines[path] = line
        return loader.construct_document(root), lines
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(error, source)) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{source}: not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        # PyYAML raises all of these for a value that does not fit its explicit tag.
        raise InputError(f"{source}: {error}") from None


def dump(value: Any, *, inline: bool = False) -> str:
    """Text that `parse` reads back as `value`."""
    if inline:
        return yaml.dump([value], Dumper=_Dumper, default_flow_style=True, sort_keys=False,
                         width=MAX_BYTES, allow_unicode=True)[1:-2]  # fmt: skip
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _check_limits(depth: int, values: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels")
    if values > MAX_VALUES:
        raise ValueError(f"more than the limit of {MAX_VALUES:,} values, counting aliases")


def _walk(node: yaml.Node, path: KeyPath) -> Iterator[tuple[KeyPath, int]]:
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield (*path, str(index)), item.start_mark.line + 1
            yield from _walk(item, (*path, str(index)))
    elif isinstance(node, yaml.MappingNode):
        first_lines: dict[str, int] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(None, None, "a key must be a name", key.start_mark)
            if ":" in key.value and item.value == "":
                problem = f"'{key.value}' needs a space after its colon"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            if node.flow_style and re.fullmatch(r"\d+\)?", key.value) and item.value == "":
                problem = "between braces a comma ends the value. Write [64, 64] or 50_000"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            if key.value in first_lines:
                problem = f"'{key.value}' is given twice, first on line {first_lines[key.value]}"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            first_lines[key.value] = key.start_mark.line + 1
            yield (*path, key.value), first_lines[key.value]
            yield from _walk(item, (*path, key.value))


def _explain(error: yaml.MarkedYAMLError, source: str) -> str:
    problem = error.problem or "not valid YAML"
    if r"'\t'" in problem:
        problem = "YAML does not allow a tab here. Use spaces"
    elif error.context:
        problem = f"{error.context}, {problem}"
    line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
    return f"{source}{line}: {problem}."
