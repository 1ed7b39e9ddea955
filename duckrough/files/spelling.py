"""The types of a text file's columns. One stays text where its type would lose the spelling."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from duckrough.files.header_row import number_in
from duckrough.files.text_file import text_list
from duckrough.options import DECISION_NAMES
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.sql import scratch
from duckrough.sql.names import identifier, literal
from duckrough.table.date_text import are_dates, iso_sql, likely_readings, moment_sql
from duckrough.table.number_text import MOST_CODES

_TRUTHS = (["true", "t", "yes"], ["false", "f", "no"])
_FIRST_CELLS = 1000  # Of a column, that are kept to judge its spelling by.
_BATCH_CELLS = 20_000  # Small files are checked together, since each check has a fixed cost.
_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
_DECIMAL_COMMA = r"\D*[\d.]+,\d\d?\D*"
_DAY, _CLOCK = r"\d{4}[-/]\d\d?[-/]\d\d?", r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_WRITTEN = "dates in the owner's format"
# As DuckDB's reader tells them. In each family, a type also holds the values of those before it.
_FAMILIES = (
    {
        "BIGINT": r"-?(\d+|0x\w+)",
        "HUGEINT": r"0|-?[1-9]\d{0,37}",
        "DOUBLE": r"(?i:-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity))",
    },
    {"BOOLEAN": f"(?i:{'|'.join(_TRUTHS[0] + _TRUTHS[1])})"},
    {"TIME": _CLOCK},
    {
        "DATE": _DAY,
        "TIMESTAMP": rf"{_DAY}([ T]{_CLOCK}( UTC)?)?",
        "TIMESTAMPTZ": rf"{_DAY}([ T]{_CLOCK}(Z|[-+]\d\d(:?\d\d)?)?)?",
    },
    {_WRITTEN: r"\d+[-/.]\d\d?[-/.]\d+( \d\d?:\d\d:\d\d(\.\d+)?( [AP]M)?)?"},
)
_NUMBERS = {"BIGINT": pa.int64(), "DOUBLE": pa.float64()}

# Gives the format of the source's dates, by the lower-case name of their column.
SourceDates = Callable[[], Mapping[str, str]]


class CellSurvey:
    """What all the cells of a column have shown, in as little memory as its type allows."""

    def __init__(self) -> None:
        self.first: list[str] = []  # Its first cells that are not empty.
        self.truths: Counter[str] = Counter()  # How often each spelling of true or false came.
        self.dates: list[pa.Array] = []  # The distinct ones, if they are not in ISO 8601.
        self.has_hundreds = False  # Whether some cell is a whole number of three digits.
        self._patterns: dict[str, str] = {}  # Of the types that are still possible.
        self._waiting: list[pa.Array] = []  # The cells that are yet to be checked.
        self._waiting_cells = 0

    def add(self, cells: pa.ChunkedArray) -> None:
        cells = cells.drop_null().cast(pa.large_string())
        if not self.first and len(cells):
            start = cells[0].as_py().strip()
            fitting = (own for own in _FAMILIES if re.fullmatch("|".join(own.values()), start))
            self._patterns = dict(next(fitting, {}))
        self.first += cells[: _FIRST_CELLS - len(self.first)].to_pylist()
        self._waiting += cells.chunks
        self._waiting_cells += len(cells)
        if self._waiting_cells > _BATCH_CELLS:
            self._check()

    @property
    def kind(self) -> str:
        self._check()
        return next(iter(self._patterns), "VARCHAR")

    def _check(self) -> None:
        """Drops each type in turn that the waiting cells do not fit, even when trimmed."""
        cells = pa.chunked_array(self._waiting, pa.large_string())
        while len(cells) and self._patterns:
            kind, pattern = next(iter(self._patterns.items()))
            if self._fits(cells, kind, pattern):
                break
            trimmed = pc.ascii_trim(cells, " \t")
            if trimmed.equals(cells):
                self._patterns.pop(kind, None)
            cells = trimmed
        self._waiting, self._waiting_cells = [], 0

    def _fits(self, cells: pa.ChunkedArray, kind: str, pattern: str) -> bool:
        if not all(re.fullmatch(pattern, cell) for cell in cells[:MOST_CODES].to_pylist()):
            return False
        if kind in _NUMBERS:  # Most cells are numbers, and a cast is far quicker than a pattern.
            return self._are_numbers(cells, kind)
        if not pc.all(pc.match_substring_regex(cells, f"^({pattern})$")).as_py():
            return False
        if kind == "BOOLEAN":
            self.truths.update(
                {own["values"]: own["counts"] for own in cells.value_counts().to_pylist()}
            )
        elif kind == _WRITTEN:
            self.dates.append(cells.unique())
        elif kind != "HUGEINT":
            cast = f"try_cast(cell AS {kind.removesuffix('TZ')})"
            query = f"SELECT count({cast}) = count(*) FROM input"
            return bool(scratch.query(query, pa.table({"cell": cells}))[0].as_py())
        return True

    def _are_numbers(self, cells: pa.ChunkedArray, kind: str) -> bool:
        """Zeros in front mark a code. Among fractions, a late one is a typing error."""
        padded = cells[:_FIRST_CELLS]
        if kind == "BIGINT":
            padded = cells.filter(pc.and_(pc.starts_with(cells, "0"), pc.not_equal(cells, "0")))
        if pc.any(pc.match_substring_regex(padded, r"^(\+|-?0\d)")).as_py():
            self._patterns = {}
            return False
        with suppress(pa.ArrowInvalid):
            cells.cast(_NUMBERS[kind])
            if not self.has_hundreds and self.may_be_thousands:
                self.has_hundreds = pc.any(pc.match_substring_regex(cells, r"^-?\d{3}$")).as_py()
            return True
        return False

    @property
    def may_be_thousands(self) -> bool:
        return self.matches(rf"-?\d{{1,3}}|{_THOUSANDS}", all)

    def matches(self, pattern: str, some: Callable[[Iterable[object]], bool]) -> bool:
        return some(map(re.compile(pattern).fullmatch, map(str.strip, self.first)))


@dataclass(frozen=True)
class Spelling:
    """SQL for each column's value. Yes stays Yes, and the class 1.10 is not 1.1."""

    columns: Mapping[str, CellSurvey]
    has_typed_cells: bool  # As a workbook has, so that a point is a decimal point.

    def _of_kind(self, kind: str) -> dict[str, CellSurvey]:
        return {name: seen for name, seen in self.columns.items() if seen.kind == kind}

    def values(self) -> dict[str, str]:
        values = {name: _typed(name, seen.kind) for name, seen in self.columns.items()}
        for name, seen in self._of_kind("BOOLEAN").items():
            if seen.truths.keys() - {"true", "false"}:
                values[name] = _one_spelling(name, seen.truths)
        for name, form in self.date_formats.items():
            kind = "TIMESTAMP" if " " in form else "DATE"
            values[name] = f"{moment_sql(identifier(name), form)}::{kind}"
        names, floats = list(self.columns), self._of_kind("DOUBLE")
        decisions = [name for name in names if name.lower() in DECISION_NAMES] or names[-1:]
        for name, seen in floats.items():
            if _are_codes(set(map(str.strip, seen.first)), name in decisions):
                values[name] = identifier(name)
        return values | self._points_read(floats)

    def _points_read(self, floats: dict[str, CellSurvey]) -> dict[str, str]:
        """Where no column shows a decimal point, 1.070 may be over a thousand.

        It is if another column has decimal commas, and then becomes the unambiguous 1.070,0.
        """
        if not all(seen.may_be_thousands for seen in floats.values()):
            return {}
        if any(
            seen.matches(r"\D*([\d.]+(,\d+)?\D*)?", all) and seen.matches(_DECIMAL_COMMA, any)
            for seen in self._of_kind("VARCHAR").values()
        ):
            return {
                name: rf"regexp_replace({identifier(name)}, '^{_THOUSANDS}$', '\0,0')"
                for name in floats
            }
        # A column with 1.070 and 981 stays text, so that it is refused only where it is used.
        in_doubt = (name for name, seen in floats.items() if seen.has_hundreds)
        return {} if self.has_typed_cells else {name: identifier(name) for name in in_doubt}

    @lazy_property
    def date_formats(self) -> dict[str, str]:
        """Other columns may settle a doubt. Else dates stay text, refused where that matters."""
        likely = {}
        for name, seen in self._of_kind(_WRITTEN).items():
            words = pa.chunked_array(seen.dates).unique()
            likely[name] = list(likely_readings(words)) if are_dates(words) else []
        sure = {forms[0].split()[0] for forms in likely.values() if len(forms) == 1}
        formats = {}
        for name, forms in likely.items():
            forms = [form for form in forms if form.split()[0] in sure]
            # A rule's SQL must also hold on the file as DuckDB reads it, and DuckDB leaves these
            # formats as text.
            if len(forms) == 1 and not re.match("%H|%m.* %H|%[^m].* %I", forms[0]):
                formats[name] = forms[0]
        return formats

    def new_values(self, source_dates: SourceDates) -> dict[str, str]:
        """A few new rows tell little of their types, so doubtful cells stay text."""
        known, values = source_dates() if self._of_kind(_WRITTEN) else {}, {}
        for name, seen in self.columns.items():
            is_in_doubt = seen.kind in ("BOOLEAN", "DOUBLE", "TIME")
            values[name] = _typed(name, "VARCHAR" if is_in_doubt else seen.kind)
            if seen.kind == _WRITTEN and name.lower() in known:
                values[name] = iso_sql(identifier(name), known[name.lower()])
        return values


def _typed(name: str, kind: str) -> str:
    cell = identifier(name)
    if kind in ("VARCHAR", _WRITTEN):
        return cell
    return f"{cell}::{kind}" if kind in _NUMBERS else f"trim({cell}, e' \\t')::{kind}"


def _are_codes(cells: set[str], may_be_decision: bool) -> bool:
    """Whether a DOUBLE would merge two of a few values, as 1.1 and 1.10, or respell a class."""
    if len(cells) > MOST_CODES:
        return False
    numbers = {cell: number_in(cell) for cell in cells}
    wholes = [number for number in numbers.values() if number is not None and number % 1 == 0]
    if None in numbers.values() or len(set(wholes)) < len(wholes):  # 2 and 2.0 are one class.
        return False
    is_respelled = any(cell != repr(number) for cell, number in numbers.items())
    return len(set(numbers.values())) < len(numbers) or (may_be_decision and is_respelled)


def _one_spelling(name: str, cells: Counter[str]) -> str:
    """The commoner of Yes and yes stands for both."""
    cell, cases = identifier(name), []
    for truth in _TRUTHS:
        if len(spellings := sorted(own for own in cells if own.strip().lower() in truth)) > 1:
            usual = literal(max(spellings, key=cells.__getitem__))
            cases.append(f"WHEN lower(trim({cell})) IN {text_list(truth)} THEN {usual}")
    return f"CASE {' '.join(cases)} ELSE {cell} END" if cases else cell
