"""What became of each column of a source, for a person to check."""

import unicodedata
from typing import Any

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import MISSING_MARKERS, Options
from duckrough.runtime.arrays import Array
from duckrough.table.columns import MISSING_CODE, Column, finite_range
from duckrough.table.copies import without_copies
from duckrough.table.fitting import NO_ROWS, Labelled
from duckrough.table.roles import CONSTANT, EMPTY, TEMPORAL
from duckrough.table.source import Source


def describe_columns(source: Source, options: Options) -> dict[str, Any]:
    """It refuses neither one class nor many, since it is where users look for the cause."""
    if not source.size:
        raise RoughError(NO_ROWS)
    labelled = Labelled(source, options)
    encoded = without_copies(source, labelled.fit())
    records, used = [], {*encoded.fit.names, *encoded.fit.copies}
    for name, role in encoded.fit.roles.items():
        reason, is_read = role.reason, name in used or role.reason in (CONSTANT, EMPTY, TEMPORAL)
        column = labelled.column(name) if is_read else labelled.columns[name]
        if role.reason == TEMPORAL and column.time_form:
            reason += f"; its numbers are {column.time_form}"
        low = high = None
        if role.role == "decision":
            missing = source.size - len(labelled.rows)
            reason += "".join(
                f"; {shown(word)} counts as a class"
                for word in encoded.table.classes
                if word.lower() in MISSING_MARKERS
            )
        elif role.role == "numeric":
            numbers = column.numbers(column.offset)
            missing = int(np.isnan(numbers).sum())
            low, high = (column.offset + end for end in finite_range(numbers))
            if options.scale == "minmax" and _has_spikes(numbers):
                reason += "; a few spikes flatten the other values, so consider scale := 'rank'"
        else:
            missing = _count_missing(column)
        if role.role in ("decision", "categorical") and column.kind == "text":
            reason += _spelling_note(column.categories.words.to_pylist())
        records.append((name, column.sql_type, role.role, reason, missing, low, high))
    headings = ("name", "type", "role", "reason", "missing", "minimum", "maximum")
    result: dict[str, Any] = dict(zip(headings, map(list, zip(*records, strict=True)), strict=True))
    return result | {"skipped_rows": source.size - encoded.table.size}


def _spelling_note(words: list[str]) -> str:
    """Text is compared byte for byte, which may not be what the file's author meant."""
    seen: dict[str, str] = {}
    for word in sorted(words):
        first = seen.setdefault(unicodedata.normalize("NFKC", word).casefold().strip(". \t"), word)
        if first != word:
            return f"; {shown(first)} and {shown(word)} count as different values"
    return ""


def _has_spikes(numbers: Array) -> bool:
    """Whether the middle 98% of the values spans under a tenth of their range."""
    low, first, last, high = np.nanquantile(numbers / 2, [0, 0.01, 0.99, 1])
    return bool(last - first < (high - low) / 10)


def _count_missing(column: Column) -> int:
    if column.has_words:
        return int((column.categories.codes == MISSING_CODE).sum())
    if column.kind == "number":
        return int(np.isnan(column.numbers()).sum())
    return int(column.on_own_rows(column.text).null_count)
