"""The class that an option names."""

from collections.abc import Sequence

from duckrough.errors import RoughError, listed, shown


def class_label(given: str, classes: Sequence[str], option: str, decision: str) -> int:
    """The class as it is spelled, or else in another case or as another form of its number."""
    for form in (str, str.lower, lambda word: word.removesuffix(".0")):
        found = [label for label, name in enumerate(classes) if form(name) == form(given)]
        if len(found) == 1:
            return found[0]
    some = listed([shown(name) for name in classes], 10)
    raise RoughError(
        f"{option} names {shown(given)}, which is no class of {shown(decision)}; use one of {some}"
    )
