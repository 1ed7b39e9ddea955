"""One column of a source, read as numbers or as categories."""

import re
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.options import MISSING_MARKERS
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.sql import scratch
from duckrough.sql.arrow_forms import plain_array
from duckrough.table.cell_text import USUAL_PADDING, WHITE_SPACE, marked_numbers
from duckrough.table.date_text import DateText, are_dates
from duckrough.table.number_text import NumberText
from duckrough.table.number_times import find_time_form, forms_between

MISSING_CODE = -1
NO_POSITION = pa.scalar(MISSING_CODE, pa.int32())  # Arrow is slow to convert a Python number.
ZONED = "TIMESTAMP WITH TIME ZONE"

Kind = Literal["number", "text", "category", "temporal", "other"]

_NUMBER_TYPES = ("FLOAT", "DOUBLE", "DECIMAL", "BIGNUM", "INTEGER", "UINTEGER")
# It must match in full, since a stored model's name for such a type goes into SQL.
_TEMPORAL_TYPE = re.compile(r"DATE|INTERVAL|TIME(STAMP)?(_[MN]?S| WITH TIME ZONE)?")
EXACT = Context(prec=80)  # Twice the digits of DuckDB's widest decimal, so sums are exact.
_SPACES = f"[{WHITE_SPACE}]*"


def kind_of(sql_type: str) -> Kind:
    if sql_type.endswith("]"):
        return "other"
    if sql_type == "BOOLEAN" or sql_type.startswith("ENUM"):
        return "category"
    if _TEMPORAL_TYPE.fullmatch(sql_type):
        return "temporal"
    if sql_type.startswith(_NUMBER_TYPES) or sql_type.endswith("INT"):
        return "number"
    return "text" if sql_type.startswith(("VARCHAR", '"NULL"')) else "other"


class Categories(NamedTuple):
    codes: Array  # Positions in `words`, or MISSING_CODE.
    words: pa.Array
    has_markers: bool = False  # Whether a word such as '?' was made missing.

    def spread(self, per_word: Array, missing: float) -> Array:
        """[row]: the value of its word."""
        spread: Array = np.append(per_word, missing)[self.codes]
        return spread

    def cells(self, per_word: pa.Array) -> pa.Array:
        """`spread` in Arrow, with NULL for a missing value."""
        return per_word.take(pa.array(self.codes, mask=self.codes == MISSING_CODE))

    def keep_words(self, kept: Array) -> "Categories":
        """Make the other words missing."""
        codes = self.spread(np.where(kept, np.cumsum(kept) - 1, MISSING_CODE), MISSING_CODE)
        return Categories(codes, self.words.filter(pa.array(kept, pa.bool_())), self.has_markers)

    def on_rows(self, rows: Array | None) -> "Categories":
        """Of some rows, or all, with only the words that those have."""
        if rows is None:
            return self
        codes = self.codes[rows]
        is_used = np.bincount(codes + 1, minlength=len(self.words) + 1)[1:] > 0
        return self._replace(codes=codes).keep_words(is_used)

    def respelled(self, words: pa.Array) -> "Categories":
        """With another word, or NULL, for each. Those that become equal are merged."""
        merged = _encode(words)
        return Categories(self.spread(merged.codes, MISSING_CODE), merged.words, self.has_markers)

    def trimmed(self, known: pa.Array | None = None, padding: str = WHITE_SPACE) -> "Categories":
        """Without white space round the words, other than the known ones."""
        words = pc.utf8_trim(self.words, USUAL_PADDING + padding)
        if words.equals(self.words):
            return self
        if known is not None:
            words = pc.if_else(pc.is_in(self.words, known), self.words, words)
        return self.respelled(words)

    def without(self, markers: tuple[str, ...]) -> "Categories":
        is_marker = pc.is_in(pc.ascii_lower(self.words), pa.array(markers, self.words.type))
        if not is_marker.true_count:
            return self
        return self.keep_words(~is_marker.to_numpy(zero_copy_only=False))._replace(has_markers=True)


@dataclass(frozen=True)
class Column:
    name: str
    sql_type: str
    batches: pa.Array | pa.ChunkedArray
    rows: Array | None = None  # The rows that count, if not all do.
    markers: tuple[str, ...] = MISSING_MARKERS  # The words and numbers that are missing values.

    def __post_init__(self) -> None:
        # Plain numbers stay as they came, since joined they would be one more copy of the table.
        if not self._has_plain_numbers:
            object.__setattr__(self, "batches", plain_array(_joined(self.batches)))

    @lazy_property
    def cells(self) -> pa.Array:
        return _joined(self.batches)

    @lazy_property
    def _has_plain_numbers(self) -> bool:
        kind = self.batches.type
        return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))

    @lazy_property
    def kind(self) -> Kind:
        return kind_of(self.sql_type)

    @property
    def has_words(self) -> bool:
        return self.kind in ("text", "category")

    def __len__(self) -> int:
        return len(self.batches if self.rows is None else self.rows)

    def on_rows(self, rows: Array | None) -> "Column":
        """The same column on other rows of the source, which may repeat."""
        if (rows := unless_all(rows, len(self.batches))) is self.rows:
            return self
        # Deciding a role and reading the values ask for the same rows, and so share their work.
        latest: Column | None = self.__dict__.get("_latest")
        if latest is None or latest.rows is not rows:
            latest = self.__dict__["_latest"] = replace(self, rows=rows)
        return latest

    def marked(self, markers: tuple[str, ...]) -> "Column":
        return self if markers == self.markers else replace(self, markers=markers)

    @lazy_property
    def text(self) -> pa.Array:
        """Every cell as DuckDB writes it, and a time with a zone in UTC."""
        kind = self.cells.type
        is_plain = pa.types.is_integer(kind) or kind in (pa.string(), pa.null())
        if is_plain or self.has_words:
            return pc.cast(self.cells, pa.large_string())
        # Arrow has no unsigned 128-bit integer, so the largest arrive as negative numbers.
        cell = "cell::HUGEINT::BIT::UHUGEINT" if self.sql_type == "UHUGEINT" else "cell"
        text = scratch.query(f"SELECT {cell}::VARCHAR FROM input", pa.table({"cell": self.cells}))
        return text.cast(pa.large_string()).combine_chunks()

    @lazy_property
    def written_categories(self) -> Categories:
        """The categories with missing markers still among them."""
        return self._spelled.trimmed() if self.has_words else self._spelled

    @property
    def has_padded_words(self) -> bool:
        """With white space other than blanks. How they are read depends on the known words."""
        return self.has_words and self.written_categories is not self._spelled

    @lazy_property
    def padding(self) -> str:
        """The kinds of white space round its words, other than blanks."""
        if not self.has_padded_words:
            return ""
        ends = pc.extract_regex(self._spelled.words, f"^(?P<a>{_SPACES})(?s:.*?)(?P<b>{_SPACES})$")
        found = "".join(end for side in ends.flatten() for end in side.unique().to_pylist())
        return "".join(sorted(set(found) - {" "}))

    def categories_for(
        self, known: pa.Array, markers: tuple[str, ...], padding: str = WHITE_SPACE
    ) -> Categories:
        """The categories as a fit reads them that knows some words already.

        One from an earlier release may know a word with its tab, or times in another zone.
        """
        if markers != self.markers and self.kind in ("number", "temporal"):
            return self.marked(markers).categories_for(known, markers)
        found = self.written_categories
        if self.sql_type == ZONED and pc.ends_with(known, "+00").false_count:
            alike = known.take(pc.index_in(found.words, in_utc(known)))
            found = found.respelled(pc.coalesce(alike, found.words))
        elif self.has_padded_words:
            found = self._spelled.trimmed(known, padding)
        elif markers == self.markers:
            return self.categories
        return found.without(markers).on_rows(self.rows)

    @lazy_property
    def _spelled(self) -> Categories:
        """Of all rows, and trimmed only of blanks. NaN is missing, and -0.0 is 0.0."""
        if self.kind == "other" or self.sql_type == "BIGNUM" or pa.types.is_null(self.cells.type):
            return _encode(self.text)
        # Text is made of the distinct values alone, which is far quicker.
        codes, cells, _ = _encode(self.cells)
        distinct = Column(self.name, self.sql_type, cells, markers=self.markers)
        found = Categories(codes, distinct.text)
        if self.has_words:
            text = pc.utf8_trim(found.words, " ")
            return found if text.equals(found.words) else found.respelled(text)
        text = pc.if_else(np.isnan(distinct.numbers()), None, found.words)
        return found.respelled(pc.replace_substring_regex(text, r"^-(0\.0)$", r"\1"))

    @lazy_property
    def categories(self) -> Categories:
        return self.written_categories.without(self.markers).on_rows(self.rows)

    @lazy_property
    def number_text(self) -> NumberText:
        return NumberText(self.name, self.categories.words)

    @lazy_property
    def holds_date_text(self) -> bool:
        return self.kind == "text" and are_dates(self.categories.words)

    @property
    def is_temporal(self) -> bool:
        return self.kind == "temporal" or self.holds_date_text

    @lazy_property
    def holds_numbers(self) -> bool:
        if self.kind != "text":
            return self.kind == "number"
        return self.number_text.all_numbers and not self.number_text.has_padded_codes

    @property
    def looks_like_codes(self) -> bool:
        """Text of a few whole numbers, with no marker that would explain why they are text."""
        is_unmarked_text = self.kind == "text" and not self.categories.has_markers
        return is_unmarked_text and self.number_text.looks_like_codes

    @property
    def unit(self) -> str:
        """That of numbers in text, or ''. It refuses text that holds neither numbers nor dates."""
        return self.number_text.unit() if self.kind == "text" and not self.is_temporal else ""

    @lazy_property
    def time_form(self) -> str | None:
        """Of numbers that are times: a key of `TIME_FORMS`."""
        try:
            forms = forms_between(*self.ends) if self.holds_numbers else []
        except RoughError:  # Deciding its role says why the column cannot be read.
            return None
        if not forms or self.unit:
            return None
        return find_time_form(self.name, self.numbers(), forms)

    @lazy_property
    def ends(self) -> tuple[float, float]:
        return finite_range(self._numbers)

    @lazy_property
    def date_text(self) -> DateText:
        return DateText(self.name, self.categories.words)

    def numbers(self, offset: int = 0, decimal_mark: str | None = None) -> Array:
        """float64 values less an exact offset, with NaN for a missing one.

        Without a decimal mark, text is read with the one that its own values show.
        """
        if self.kind == "text" and decimal_mark is not None:
            numbers = self.categories.spread(self.number_text.values(decimal_mark), np.nan)
            return self._present(numbers) - offset
        if self.kind == "text" or not offset:
            return self._numbers - offset if offset else self._numbers
        exact = pc.if_else(np.isnan(self._numbers), None, self.on_own_rows(self.text)).to_pylist()
        return np.array(
            [np.nan if text is None else EXACT.subtract(Decimal(text), offset) for text in exact],
            float,
        )

    @lazy_property
    def offset(self) -> int:
        """What to subtract from huge exact numbers so that float64 still tells them apart."""
        if self.kind != "number" or pa.types.is_floating(self.batches.type):
            return 0
        low, high = self.ends
        # Past 2**52 a float has no fraction, which matters if the range is a small part of that.
        if not (abs(low) > 2**52 and high - low < abs(low) / 2**20):
            return 0
        present = self.on_own_rows(self.text).filter(~np.isnan(self._numbers))
        return int(min(map(Decimal, present.to_pylist())))

    @property
    def _numbers(self) -> Array:
        """Plain numbers are not kept, which would be one more copy of the table."""
        if not self._has_plain_numbers:
            return self._converted
        return self._present(self.on_own_rows(_joined(self.batches)).to_numpy(zero_copy_only=False))

    @lazy_property
    def _converted(self) -> Array:
        if pa.types.is_null(self.cells.type):  # As in an empty batch, whatever the SQL type.
            numbers = np.full(len(self), np.nan)
        elif self.holds_date_text:
            numbers = self.categories.spread(self.date_text.seconds(), np.nan)
        elif self.kind == "text":
            numbers = self.categories.spread(self.number_text.values(), np.nan)
        elif self.kind == "temporal":
            cells = pa.table({"cell": self.on_own_rows(self.cells)})
            numbers = scratch.query("SELECT epoch(cell) FROM input", cells).to_numpy()
        else:  # Through text, because only that rounds a decimal to the nearest float.
            numbers = self.on_own_rows(self.text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return self._present(numbers)

    def _present(self, numbers: Array) -> Array:
        """With NaN for an infinity, and for a number that is a marker."""
        numbers = numbers.astype(np.float64, copy=False)
        is_missing = np.isinf(numbers)
        if self.markers != MISSING_MARKERS:
            is_missing |= np.isin(numbers, marked_numbers(self.markers, self.sql_type))
        return np.where(is_missing, np.nan, numbers) if is_missing.any() else numbers

    def on_own_rows(self, cells: pa.Array) -> pa.Array:
        return cells if self.rows is None else cells.take(self.rows)


def unless_all(rows: Array | None, size: int) -> Array | None:
    """None in place of all the rows in their order, which then need not be taken."""
    is_all = rows is not None and len(rows) == size and (rows[1:] > rows[:-1]).all()
    return None if is_all else rows


def in_utc(words: pa.Array) -> pa.Array:
    """Times with any offset from UTC, as `Column.text` spells them."""
    moments = scratch.query("SELECT word::TIMESTAMPTZ FROM input", pa.table({"word": words}))
    return Column("", ZONED, moments).text


def _joined(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _encode(cells: pa.Array) -> Categories:
    if pa.types.is_dictionary(cells.type) or pa.types.is_null(cells.type):
        cells = cells.cast(pa.large_string())
    encoded = cells.dictionary_encode()
    return Categories(encoded.indices.fill_null(NO_POSITION).to_numpy(), encoded.dictionary)


def finite_range(numbers: Array) -> tuple[float, float]:
    """The least and the greatest value. Both are NaN if all are missing."""
    low, high = np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)
    return float(low), float(high)
