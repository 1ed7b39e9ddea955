"""Numbers that arrive as text, because of a decimal comma, a unit, a missing marker or a typo."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.errors import UnreadableColumn, shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.table.cell_text import GAPS, digits_pattern, mark_steps, plain_numbers
from duckrough.table.unit_text import (
    GROUP_MARKS,
    Amounts,
    has_decimal_point,
    is_currency,
    may_be_amount,
    may_begin_a_name,
    singular,
)

MOST_CODES = 20  # More distinct numbers than this are measurements, and no codes.

_NOT_FINITE = r"(?i:inf|infinity|nan)"
# Such as 12A, 4G and 12 Main Street.
_LABEL = r"^\d+(\pL|\p{Lu}+| \pL+\.? [\pL.]+)$"
_FIRST_WORDS = 100  # Units are looked for in all words only if these show one.
_CONVERT = "convert it in a view"
_STRAY = ("holds numbers but also {}", "correct that value or make it NULL")


def _pattern(decimal_mark: str) -> str:
    digits = rf"{digits_pattern(decimal_mark)}([eE][-+]?\d+)?"
    return rf"^([-+−]?({digits}|{_NOT_FINITE})|\({digits}\)|{digits}[-−])$"


def _matches(words: pa.Array, pattern: str) -> Array:
    found: Array = pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)
    return found


def _readable(words: pa.Array) -> Array:
    """[point or comma as the decimal mark, word]"""
    return np.array([_matches(words, _pattern(mark)) for mark in ".,"])


@dataclass(frozen=True)
class NumberText:
    """What can be said of the distinct values of a text column, in the name of that column."""

    column: str
    words: pa.Array
    with_point: Array  # Whether each is a number if the point is the decimal mark.
    with_comma: Array
    is_gap: Array  # Whether each stands for a missing number. It then reads with either mark.
    amounts: Amounts | None = None  # If some may have a unit.

    @classmethod
    def read(cls, column: str, words: pa.Array) -> "NumberText":
        gaps = pc.is_in(pc.ascii_lower(words), pa.array(GAPS, words.type))
        is_gap, amounts = gaps.to_numpy(zero_copy_only=False), None
        # The full patterns are slow to compile, and most text has no digit.
        if not _matches(words, rf"\d|{_NOT_FINITE}|\p{{Sc}}").any():
            return cls(column, words, is_gap, is_gap, is_gap)
        readable = _readable(words) | is_gap
        others = words.filter(~readable.any(axis=0))[:_FIRST_WORDS]
        if (
            any(map(may_be_amount, others.to_pylist()))
            and _readable(Amounts.of(others).numbers).any()
        ):
            amounts = Amounts.of(words)
            readable = _readable(amounts.numbers) | is_gap
        return cls(column, words, readable[0], readable[1], is_gap, amounts)

    @property
    def all_numbers(self) -> bool:
        """Whether the words, with nothing else to go by, are numbers with at most one unit."""
        # A dash beside a single number is one of two categories.
        is_flag = self.is_gap.any() and np.count_nonzero(~self.is_gap) < 2
        if is_flag or not self._is_number.all():
            return False
        if self._units and self._has_labels:
            return len(self.words) > MOST_CODES and self._unit_clash is None and not self._has_names
        return self._unit_clash is None

    @property
    def looks_like_codes(self) -> bool:
        return len(self.words) <= MOST_CODES and bool(
            _matches(self.words, r"^[-+(]?\d+[-)]?$").all()
        )

    @lazy_property
    def has_padded_codes(self) -> bool:
        """As postal codes are. One 007 among many shorter numbers is only a slip."""
        if not self._is_number.any():
            return False
        is_padded = _matches(self.words, r"^0\d+$")
        is_number = self._is_number & ~self.is_gap
        if not is_padded.any() or not _matches(self.words, r"^\d+$")[is_number].all():
            return False
        lengths = pc.binary_length(self.words).to_numpy()
        return bool((lengths[is_number] < lengths[is_padded].min()).sum() <= is_padded.sum())

    @property
    def has_grouping(self) -> bool:
        """Whether a value marks thousands, which a plain cast in SQL would misread."""
        group = "." if self.decimal_mark == "," else ","
        return bool(_matches(self._numbers, rf"\d[{group}{GROUP_MARKS}]\d").any())

    def refuse_near_miss(self) -> None:
        """Refuse a column that is plainly meant as numbers, rather than take it for categories."""
        if len(self.words) <= MOST_CODES or self.has_padded_codes:
            return
        is_amount = self._is_number
        if self._units and self._has_labels:
            if (is_amount & ~self._has_unit).mean() > 0.9:
                raise self._error(~is_amount | self._has_unit, *_STRAY)
        elif is_amount.mean() > 0.9:
            self._refuse_others()
            if self._unit_clash is not None:
                raise self._unit_clash

    def unit(self, known: str = "") -> str:
        """The one unit, or ''. `known` is that of the column's earlier values."""
        self._refuse_others()
        others = [unit for unit in self._units if singular(unit) != singular(known)]
        if known and others:
            problem = f"has had the unit {shown(known)}, and now has {{}}"
            raise self._error(self._with_unit(others[0]), problem, _CONVERT)
        if not known and self._unit_clash is not None:
            raise self._unit_clash
        return known or next(iter(self._units), "")

    def later_unit(self, known: str) -> str:
        """The same, for a fit that has read values. If those had no unit, 7% might be 0.07."""
        unit = self.unit(known)
        if unit != known and not is_currency(unit):
            problem = "has held numbers without a unit, and now has {}"
            raise self._error(self._has_unit, problem, _CONVERT)
        return unit

    @property
    def decimal_mark(self) -> str | None:
        """The mark that reads all values, or None if they have neither points nor commas."""
        self._refuse_others()
        if self.with_point.all():
            has_mark = _matches(self._numbers, "[.,]") & ~self.is_gap
            if self.with_comma.all() and has_mark.any():
                return self._mark_before_three_digits(has_mark)
            return "." if has_mark.any() else None
        if self.with_comma.all():
            return ","
        raise self._mixed_marks(min(~self.with_point, ~self.with_comma, key=np.count_nonzero))

    def values(self, decimal_mark: str | None = None) -> Array:
        self._refuse_others()
        mark = decimal_mark or self.decimal_mark or "."
        readable = self.with_comma if mark == "," else self.with_point
        if not readable.all():
            raise self._mixed_marks(~readable)
        return plain_numbers(pc.if_else(self.is_gap, None, self._numbers), mark_steps(mark))

    def _mark_before_three_digits(self, has_mark: Array) -> str:
        """Where every value reads both ways, as 1,200 does, only a currency can tell."""
        has_commas = _matches(self._numbers, ",").any()
        currency = next(filter(is_currency, self._units), None)
        has_one_mark = not (has_commas and _matches(self._numbers, r"\d\.").any())
        is_hundreds = _matches(self._numbers, r"^\D*\d{3}\D*$")
        if currency and has_one_mark and is_hundreds.any():
            return "." if has_commas else ","  # Beside €950, €1.200 is over a thousand.
        # Nobody writes 950 and 87 beside decimals like 1.200, but a lone 999 may stand for a gap.
        wholes = self._numbers.filter(~has_mark & ~self.is_gap)
        may_be_counts = is_hundreds.any() and len(wholes.unique()) > 1
        if has_decimal_point(currency) if currency else not (has_commas or may_be_counts):
            return "."
        culprits = _matches(self._numbers, ",") if has_commas else has_mark
        problem = (
            f"has {{}}, whose {'comma' if has_commas else 'point'} may mark decimals or thousands"
        )
        raise self._error(culprits, problem, _CONVERT)

    @property
    def _is_number(self) -> Array:
        is_number: Array = self.with_point | self.with_comma
        return is_number

    @property
    def _numbers(self) -> pa.Array:
        return self.words if self.amounts is None else self.amounts.numbers

    @lazy_property
    def _unit_of_word(self) -> pa.Array:
        assert self.amounts is not None
        return pc.if_else(self._is_number, self.amounts.units, "")

    @lazy_property
    def _units(self) -> list[str]:
        """The commonest first."""
        if self.amounts is None:
            return []
        units, counts = (part.to_pylist() for part in pc.value_counts(self._unit_of_word).flatten())
        ranked = sorted(zip(counts, units, strict=True), reverse=True)
        return [unit for _, unit in ranked if unit]

    @property
    def _has_unit(self) -> Array:
        return ~self._with_unit("")

    def _with_unit(self, unit: str) -> Array:
        found: Array = pc.equal(self._unit_of_word, unit).to_numpy(zero_copy_only=False)
        return found

    @lazy_property
    def _has_labels(self) -> bool:
        """Whether what could be units may as well be parts of names, as in 12A and TOP 10."""
        is_varied = len(self._units) > MOST_CODES and not is_currency(self._units[0])
        is_label = _matches(self.words, _LABEL)[self._has_unit].all()
        return bool(is_varied or is_label or self._has_names)

    @property
    def _has_names(self) -> bool:
        assert self.amounts is not None
        if _matches(self._numbers, r"\d[.,]\d").any():
            return False
        currencies = self.amounts.before.unique().to_pylist()
        is_named = any(may_begin_a_name(word.rstrip(".")) for word in currencies)
        return is_named or bool(_matches(self._numbers, r"^0\d").any())

    @lazy_property
    def _unit_clash(self) -> UnreadableColumn | None:
        """A number without a unit goes only with a currency, since 900 is not 900k. Or it is 0."""
        if not self._units:
            return None
        first, *others = self._units
        example = self._example(self._with_unit(first))
        for unit in others:
            if singular(unit) != singular(first):
                problem = f"has two units, as in {example} and {{}}"
                return self._error(self._with_unit(unit), problem, _CONVERT)
        is_bare = self._with_unit("") & self._is_number & _matches(self.words, "[1-9]")
        if is_bare.any() and not is_currency(first):
            problem = f"has numbers with a unit and without, as in {example} and {{}}"
            return self._error(is_bare, problem, _CONVERT)
        return None

    def _mixed_marks(self, culprits: Array) -> UnreadableColumn:
        return self._error(culprits, "mixes decimal points and commas, as in {}", _CONVERT)

    def _refuse_others(self) -> None:
        if not self._is_number.all():
            raise self._error(~self._is_number, *_STRAY)

    def _example(self, culprits: Array) -> str:
        return shown(pc.min(self.words.filter(pa.array(culprits))).as_py())

    def _error(self, culprits: Array, problem: str, remedy: str) -> UnreadableColumn:
        return UnreadableColumn(self.column, problem.format(self._example(culprits)), remedy)
