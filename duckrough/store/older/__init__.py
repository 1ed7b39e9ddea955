"""Reads what earlier releases stored, for the migration. Nothing else knows their formats."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from duckrough.store.head import Head
from duckrough.store.rows import StoredRows
from duckrough.table.vocabulary import Vocabulary


@dataclass(frozen=True)
class OlderState:
    """One source in today's terms. What was damaged is None, and is built anew later."""

    head: Head
    rows: StoredRows | None = None  # Of a reduct, whose counts are not used,
    words: Mapping[str, Vocabulary] = field(default_factory=dict)  # and what their codes stand for.
    value: bytes | None = None  # Of a selection, as its format had it.


def current_layout(layout: Mapping[str, Any]) -> dict[str, Any]:
    """From that of format 2, which had the fields of a fit by position."""
    name, among_numbers = layout["decision"]
    numeric = ("offset", "decimal_mark", "low", "high", "date_format")
    attributes = [
        {"kind": "categorical", "name": column}
        if values is None
        else {"kind": "numeric", "name": column, **dict(zip(numeric, values, strict=True))}
        for column, values in layout["attributes"].items()
    ]
    decision = {"kind": "classes", "name": name, "among_numbers": among_numbers}
    return {
        "fit": {"decision": decision, "roles": layout["roles"], "attributes": attributes},
        "young": {},
        **{key: layout[key] for key in ("types", "fitted_objects", "young") if key in layout},
        # Their cells were stored in plain text. The next write that has one looks at the column.
        "quiet": {column: [] for column in layout["outsiders"]["quiet"]},
        "counters": layout["outsiders"]["counters"],
    }
