"""Values as data with named fields: a fit, and the models and monitors that hold one.

The names in a table of kinds are the storage format. A field at its default is left out, so a new
one needs a default that behaves as before, and older data still loads.
"""

from collections.abc import Mapping
from dataclasses import MISSING
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.table.attributes import CategoricalAttribute, Copy, NumericAttribute, Ranks
from duckrough.table.calendar import PART_NAMES, CalendarAttribute
from duckrough.table.decision import ClassDecision, NumberDecision
from duckrough.table.fit import Fit
from duckrough.table.number_times import TIME_FORMS
from duckrough.table.roles import Role
from duckrough.table.vocabulary import Vocabulary

Saved: TypeAlias = dict[str, Any]
Kinds: TypeAlias = Mapping[str, tuple[Any, str]]  # By its stored name: a class, and its fields.

_NUMERIC = "name offset decimal_mark low high ranks date_format unit markers radius"
_FIT_KINDS: Kinds = {
    "classes": (ClassDecision, "name among_numbers markers"),
    "number": (NumberDecision, "name decimal_mark unit markers"),
    "numeric": (NumericAttribute, _NUMERIC),
    "calendar": (CalendarAttribute, f"{_NUMERIC} part time_form"),
    "categorical": (CategoricalAttribute, "name markers padding"),
    "copy": (Copy, "original offset ends original_ends"),
}
# These fields go into SQL as they are, and whoever wrote the file chose them.
_CHOICES: dict[str, list[str | None]] = {
    "part": [*PART_NAMES],
    "decimal_mark": [None, ".", ","],
    "time_form": [None, *TIME_FORMS],
}


def as_data(value: Any, kinds: Kinds) -> Any:
    """Whatever is no list, array or single value becomes a dict that names its kind."""
    by_class = {own: (kind, fields.split()) for kind, (own, fields) in kinds.items()}

    def data(value: Any) -> Any:
        if type(value) in by_class:
            kind, fields = by_class[type(value)]
            given = (name for name in fields if not _is_default(value, name))
            return {"kind": kind} | {name: data(getattr(value, name)) for name in given}
        match value:
            case Fit():
                words = {name: own.words.to_pylist() for name, own in vocabularies(value).items()}
                options = {own: getattr(value.options, own) for own in ("scale", "bins", "missing")}
                return {"kind": "fit", **fit_to_json(value), "words": words, "options": options}
            case Ranks():
                return [array.tolist() for array in value]
            case pa.Array():
                return {"kind": "words", "items": value.to_pylist()}
            case Mapping():
                return {"kind": "pairs", "items": [[key, data(own)] for key, own in value.items()]}
            case tuple():
                return {"kind": "tuple", "items": list(map(data, value))}
        return list(map(data, value)) if isinstance(value, list) else value

    return data(value)


def _is_default(owner: object, name: str) -> bool:
    value, default = getattr(owner, name), getattr(type(owner), name, MISSING)
    return type(value) is type(default) and value == default


def from_data(saved: Any, kinds: Kinds) -> Any:
    """A class that must not trust its stored fields is built by its method `checked`."""
    if not isinstance(saved, dict):
        return [from_data(item, kinds) for item in saved] if isinstance(saved, list) else saved
    match kind := saved["kind"]:
        case "fit":
            return loaded_fit(saved)
        case "words":
            return pa.array(saved["items"], pa.large_string())
        case "pairs" | "tuple":
            return (dict if kind == "pairs" else tuple)(from_data(saved["items"], kinds))
    fields = {name: from_data(item, kinds) for name, item in saved.items() if name != "kind"}
    own, _ = kinds[kind]
    build = own.checked if hasattr(own, "checked") else own
    return build(**fields)


def vocabularies(fit: Fit) -> dict[str, Vocabulary]:
    """By column: those of the classes and of the categorical attributes."""
    return {
        part.name: part.vocabulary
        for part in (fit.decision, *fit.attributes)
        if isinstance(part, ClassDecision | CategoricalAttribute)
    }


def fit_to_json(fit: Fit) -> Saved:
    """Without its words, since they can be many, and a tracked table's rows hold them already."""
    return {
        "decision": as_data(fit.decision, _FIT_KINDS),
        "roles": {name: list(vars(role).values()) for name, role in fit.roles.items()},
        "attributes": as_data(list(fit.attributes), _FIT_KINDS),
        "copies": {name: as_data(copy, _FIT_KINDS) for name, copy in fit.copies.items()},
    }


def fit_from_json(saved: Saved, words: Mapping[str, Vocabulary], options: Options) -> Fit:
    """A column that `words` lacks knows no word yet."""
    return Fit(
        _part(saved["decision"]["name"], saved["decision"], words),
        {name: Role(*role) for name, role in saved["roles"].items()},
        tuple(_part(part["name"], part, words) for part in saved["attributes"]),
        options,
        {name: _part(name, copy, {}) for name, copy in saved.get("copies", {}).items()},
    )


def loaded_fit(saved: Saved) -> Fit:
    """From data that holds its own words and options, as a model's does."""
    words = {
        name: Vocabulary(pa.array(known, pa.large_string()))
        for name, known in saved["words"].items()
    }
    return fit_from_json(saved, words, Options(**saved["options"]))


def _part(column: str, saved: Saved, words: Mapping[str, Vocabulary]) -> Any:
    is_sound = all(saved.get(name, own[0]) in own for name, own in _CHOICES.items())
    if not (is_sound and isinstance(saved.get("offset", 0), int)):
        raise RoughError(
            f"the stored way to read the column {shown(column)} is damaged; fit it again"
        )
    if "ranks" in saved:
        saved = saved | {"ranks": Ranks(*map(np.array, saved["ranks"]))}
    if column in words:
        saved = saved | {"vocabulary": words[column]}
    return from_data(saved, _FIT_KINDS)
