"""rltrain's own arguments, kept from an environment that parses the command line."""

import sys

hidden: list[str] = []


def hide() -> list[str]:
    hidden[:], sys.argv[1:] = sys.argv[1:], []
    return list(hidden)


def as_typed() -> list[str]:
    return [*sys.argv, *hidden]
