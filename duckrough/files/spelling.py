"""The columns of a text file that are read as text, because their type would lose the spelling."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from duckrough.files.header_row import Row, number_in
from duckrough.files.text_file import text_list
from duckrough.options import DECISION_NAMES
from duckrough.runtime.lazy import lazy_property
from duckrough.sql.names import identifier, literal
from duckrough.table.date_text import iso_sql

_TRUTHS = (["true", "t", "yes"], ["false", "f", "no"])
_MOST_CLASSES = 20
_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
_DECIMAL_COMMA = r"\D*[\d.]+,\d\d?\D*"

# Gives the format of the source's dates, by the lower-case name of their column.
SourceDates = Callable[[], Mapping[str, str]]


@dataclass(frozen=True)
class Spelling:
    """For a source. Yes stays Yes, and the class 1.10 is not 1.1."""

    types: Mapping[str, str]  # As the reader would find them.
    head: Sequence[Row]  # Below the header.

    @property
    def as_text(self) -> list[str]:
        return sorted(self._spelled | self._maybe_thousands)

    @lazy_property
    def _spelled(self) -> set[str]:
        decisions = [name for name in self.types if name.lower() in DECISION_NAMES]
        decisions = decisions or list(self.types)[-1:]
        return {
            name
            for position, (name, kind) in enumerate(self.types.items())
            if (kind == "BOOLEAN" and self._cells(position).keys() - {"true", "false"})
            or (kind == "DOUBLE" and _are_codes(self._cells(position), name in decisions))
        }

    @lazy_property
    def _maybe_thousands(self) -> set[str]:
        """Where no column shows a decimal point, 1.070 may be over a thousand."""
        floats = self._matching("DOUBLE", rf"-?\d{{1,3}}|{_THOUSANDS}", all)
        return floats if len(floats) == list(self.types.values()).count("DOUBLE") else set()

    @lazy_property
    def _has_decimal_commas(self) -> bool:
        numbers = self._matching("VARCHAR", r"\D*([\d.]+(,\d+)?\D*)?", all)
        return bool(numbers & self._matching("VARCHAR", _DECIMAL_COMMA, any))

    def _matching(
        self, kind: str, pattern: str, some: Callable[[Iterable[object]], bool]
    ) -> set[str]:
        return {
            name
            for position, (name, own) in enumerate(self.types.items())
            if own == kind and some(re.fullmatch(pattern, cell) for cell in self._cells(position))
        }

    def applied(self, query: str, cursor: DuckDBPyConnection) -> str:
        """Where a file has both Yes and yes, the commoner stands for both."""
        cases = {}
        for position, (name, kind) in enumerate(self.types.items()):
            if kind == "BOOLEAN" and name in self._spelled:
                cases[name] = self._cells(position)
        rare = [
            name
            for name, cells in cases.items()
            if not all(_commonest(cells, truth) for truth in _TRUTHS)
        ]
        if rare:
            counts = ", ".join(f"histogram({identifier(name)})" for name in rare)
            (found,) = cursor.execute(f"SELECT {counts} FROM ({query})").fetchall()
            cases |= {name: Counter(cells) for name, cells in zip(rare, found, strict=True)}
        values = {name: _one_spelling(name, cells) for name, cells in cases.items()}
        return _replaced(query, values | self._points_read(query, cursor))

    def _points_read(self, query: str, cursor: DuckDBPyConnection) -> dict[str, str]:
        """A column with 1.070 and 981 stays text, so that it is refused only where it is used."""
        if self._maybe_thousands and self._has_decimal_commas:  # The point is no decimal mark.
            return {
                name: rf"regexp_replace({identifier(name)}, '^{_THOUSANDS}$', '\0,0')"
                for name in self._maybe_thousands
            }
        names = sorted(self._maybe_thousands - self._spelled)
        if not names:
            return {}
        tests = ", ".join(
            rf"bool_or(regexp_full_match({identifier(name)}, '-?\d{{3}}'))" for name in names
        )
        (have_hundreds,) = cursor.execute(f"SELECT {tests} FROM ({query})").fetchall()
        return {
            name: f"{identifier(name)}::DOUBLE"
            for name, has_hundreds in zip(names, have_hundreds, strict=True)
            if not has_hundreds
        }

    def _cells(self, position: int) -> Counter[str]:
        cells = Counter(row.cells[position] for row in self.head if position < len(row.cells))
        del cells[""]
        return cells


@dataclass(frozen=True)
class NewSpelling:
    """For new rows, which the source's types are to read. A few rows tell little of their own."""

    types: Mapping[str, str]
    guessed_dates: Sequence[str]  # The types whose order of day and month the reader has guessed.
    source_dates: SourceDates

    @property
    def as_text(self) -> list[str]:
        kinds = ("BOOLEAN", "DOUBLE", "TIME", *self.guessed_dates)
        return [name for name, kind in self.types.items() if kind in kinds]

    def applied(self, query: str, cursor: DuckDBPyConnection) -> str:
        dates = [name for name, kind in self.types.items() if kind in self.guessed_dates]
        known = self.source_dates() if dates else {}
        formats = {name: known[name.lower()] for name in dates if name.lower() in known}
        return _replaced(
            query, {name: iso_sql(identifier(name), form) for name, form in formats.items()}
        )


def _are_codes(cells: Counter[str], may_be_decision: bool) -> bool:
    if len(cells) > _MOST_CLASSES:
        return False
    numbers = {cell: number_in(cell) for cell in cells}
    wholes = [number for number in numbers.values() if number is not None and number % 1 == 0]
    if None in numbers.values() or len(set(wholes)) < len(wholes):  # 2 and 2.0 are one class.
        return False
    is_respelled = any(cell != repr(number) for cell, number in numbers.items())
    return len(set(numbers.values())) < len(numbers) or (may_be_decision and is_respelled)


def _commonest(cells: Counter[str], truth: list[str]) -> str | None:
    spellings = sorted(cell for cell in cells if cell.strip().lower() in truth)
    return max(spellings, key=cells.__getitem__, default=None)


def _one_spelling(name: str, cells: Counter[str]) -> str:
    cell = identifier(name)
    usual = [literal(_commonest(cells, truth) or truth[0]) for truth in _TRUTHS]
    others = (
        f"WHEN lower(trim({cell})) IN {text_list(truth)} THEN {word}"
        for truth, word in zip(_TRUTHS, usual, strict=True)
    )
    return (
        f"CASE WHEN {cell} IN ({', '.join(usual)}) THEN {cell} {' '.join(others)} ELSE {cell} END"
    )


def _replaced(query: str, values: Mapping[str, str]) -> str:
    replaced = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
    return f"SELECT * REPLACE ({replaced}) {query}" if values else query
