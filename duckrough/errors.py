"""The error that users see, and the phrases that its messages share."""

import shlex
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_AS_TEXT = "name the column in categorical := [...] or exclude := [...]"


class RoughError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


class UnreadableColumn(RoughError):
    """Its parts stay apart, so that one error can list several columns."""

    def __init__(self, column: str, problem: str, remedy: str, way_out: str = _AS_TEXT) -> None:
        super().__init__(column, problem, remedy, way_out)
        self.column, self.problem, self.remedy, self.way_out = column, problem, remedy, way_out

    def __str__(self) -> str:
        return f"column {shown(self.column)} {self.problem}; {self.remedy}, or {self.way_out}"


def refuse_unreadable(errors: Sequence[UnreadableColumn]) -> None:
    if len(errors) == 1:
        raise errors[0]
    if errors:
        problems = "; ".join(f"column {shown(item.column)} {item.problem}" for item in errors)
        ways_out = ", or ".join(dict.fromkeys(item.way_out for item in errors))
        raise RoughError(
            f"{len(errors)} columns cannot be read: {problems}; "
            f"correct or convert each in a view, or {ways_out}"
        )


def shown(value: object) -> str:
    """Quote a user's name or value so that it fits a one-line message."""
    text = repr(value)
    return text if len(text) <= 80 else text[:76] + "..."


def listed(words: Sequence[str], most: int = 5) -> str:
    return ", ".join(words[:most]) + " and others" * (len(words) > most)


def unknown_column(name: str, option: str, columns: Iterable[str]) -> RoughError:
    by_lower_case = {column.lower(): column for column in columns}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.0)
    hint = f"did you mean {shown(by_lower_case[nearest[0]])}?" if nearest else "it has none"
    return RoughError(f"{option} names {shown(name)}, but the source has no such column; {hint}")


def by_command(command: str, source: str) -> str:
    """The remedy for what another client cannot do."""
    return f"close the database, and run: duckrough {command} {shlex.quote(source)} --db FILE"


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(f"{feature} needs the '{extra}' extra: pip install 'duckrough[{extra}]'")
