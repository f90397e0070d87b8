"""Versions of an environment's source: a digest for each module, or none where it is unknown."""

from collections.abc import Iterable, Mapping

from rltrain.envs.source import changed_modules
from rltrain.errors import InputError

Source = Mapping[str, str]


def require_same_source(before: Source, after: Source, holder: object) -> None:
    if changed := ", ".join(changed_modules(before, after)):
        raise InputError(
            f"The source of {changed} has changed since {holder} was trained, so the scores "
            "would not be comparable. Undo the change, or choose another --out."
        )


class Versions:
    """The distinct versions among some runs of one environment."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._known: list[dict[str, str]] = []
        for source in filter(None, sources):
            if (number := self.number(source)) is None:
                self._known.append(dict(source))
            else:
                self._known[number].update(source)

    def number(self, source: Source) -> int | None:
        """An unknown source is taken for the only version, but for none of several."""
        if not source:
            return 0 if len(self._known) < 2 else None
        fitting = (n for n, known in enumerate(self._known) if not changed_modules(known, source))
        return next(fitting, None)

    def difference(self, number: int | None) -> str | None:
        if number is None:
            return "its runs do not say which version of the source they had"
        changed = number and ", ".join(changed_modules(self._known[0], self._known[number]))
        return f"the source of {changed} differs" if changed else None
