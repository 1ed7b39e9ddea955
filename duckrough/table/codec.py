"""A fit as JSON. Its words stand apart, since they can be many, and rows may hold them already.

The names here are the storage format. A field at its default is left out, so a new one needs a
default that reads cells as before, and older fits still load.
"""

from collections.abc import Mapping
from dataclasses import MISSING
from typing import Any

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.table.attributes import (
    Attribute,
    CategoricalAttribute,
    Copy,
    NumericAttribute,
    Ranks,
)
from duckrough.table.calendar import PART_NAMES, CalendarAttribute
from duckrough.table.decision import ClassDecision, Decision, NumberDecision
from duckrough.table.fit import Fit
from duckrough.table.number_times import TIME_FORMS
from duckrough.table.roles import Role
from duckrough.table.vocabulary import Vocabulary

_NUMERIC = "offset decimal_mark low high ranks date_format unit markers radius"
_KINDS: dict[str, tuple[Any, str]] = {  # The class, and its fields besides the name and the words.
    "classes": (ClassDecision, "among_numbers markers"),
    "number": (NumberDecision, "decimal_mark unit markers"),
    "numeric": (NumericAttribute, _NUMERIC),
    "calendar": (CalendarAttribute, f"{_NUMERIC} part time_form"),
    "categorical": (CategoricalAttribute, "markers padding"),
}
# These fields go into SQL as they are, and whoever wrote the file chose them.
_CHOICES: dict[str, list[str | None]] = {
    "part": [*PART_NAMES],
    "decimal_mark": [None, ".", ","],
    "time_form": [None, *TIME_FORMS],
}


def vocabularies(fit: Fit) -> dict[str, Vocabulary]:
    """By column: those of the classes and of the categorical attributes."""
    return {
        part.name: part.vocabulary
        for part in (fit.decision, *fit.attributes)
        if isinstance(part, ClassDecision | CategoricalAttribute)
    }


def fit_to_json(fit: Fit) -> dict[str, Any]:
    copies = {
        name: [own.original, own.offset, [*own.ends], [*own.original_ends]]
        for name, own in fit.copies.items()
    }
    return {
        "decision": _part_to_json(fit.decision),
        "roles": {
            name: [role.role, role.reason, *[True] * role.has_calendar]
            for name, role in fit.roles.items()
        },
        "attributes": list(map(_part_to_json, fit.attributes)),
    } | ({"copies": copies} if copies else {})


def fit_from_json(
    saved: Mapping[str, Any], words: Mapping[str, Vocabulary], options: Options
) -> Fit:
    """A column that `words` lacks knows no word yet."""
    return Fit(
        _part_from_json(saved["decision"], words),
        {name: Role(*role) for name, role in saved["roles"].items()},
        tuple(_part_from_json(part, words) for part in saved["attributes"]),
        options,
        {
            name: Copy(original, int(offset), tuple(ends), tuple(original_ends))
            for name, (original, offset, ends, original_ends) in saved.get("copies", {}).items()
        },
    )


def _part_to_json(part: Decision | Attribute) -> dict[str, Any]:
    kind = next(name for name, (own, _) in _KINDS.items() if own is type(part))
    saved: dict[str, Any] = {"kind": kind, "name": part.name}
    for name in _KINDS[kind][1].split():
        value = getattr(part, name)
        if isinstance(value, Ranks):
            saved[name] = [array.tolist() for array in value]
        elif value != getattr(type(part), name, MISSING):
            saved[name] = value
    return saved


def _part_from_json(saved: Mapping[str, Any], words: Mapping[str, Vocabulary]) -> Any:
    values = dict(saved)
    kind, _ = _KINDS[values.pop("kind")]
    is_sound = all(values.get(name, own[0]) in own for name, own in _CHOICES.items())
    if not (is_sound and isinstance(values.get("offset", 0), int)):
        raise RoughError(
            f"the stored way to read the column {shown(values['name'])} is damaged; fit it again"
        )
    if "ranks" in values:
        values["ranks"] = Ranks(*map(np.array, values["ranks"]))
    if "markers" in values:
        values["markers"] = tuple(values["markers"])
    if values["name"] in words:
        values["vocabulary"] = words[values["name"]]
    return kind(**values)
