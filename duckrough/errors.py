"""The error that users see, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class RoughError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


def shown(value: object) -> str:
    """Quote a user's name or value so that it fits a one-line message."""
    text = repr(value)
    return text if len(text) <= 80 else text[:76] + "..."


def unknown_column(name: str, option: str, columns: Iterable[str]) -> RoughError:
    by_lower_case = {column.lower(): column for column in columns}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.0)
    hint = f"did you mean {shown(by_lower_case[nearest[0]])}?" if nearest else "it has none"
    return RoughError(f"{option} names {shown(name)}, but the source has no such column; {hint}")


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(f"{feature} needs the '{extra}' extra: pip install 'duckrough[{extra}]'")
