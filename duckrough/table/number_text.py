"""Numbers that arrive as text, because of a decimal comma, a unit, a missing marker or a typo."""

import numpy as np
import pyarrow as pa

from duckrough.errors import UnreadableColumn, shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.table.cell_text import (
    GAPS,
    GROUP_MARKS,
    matching,
    number_pattern,
    plain_numbers,
    singular,
)
from duckrough.table.unit_text import (
    NAME_START,
    has_decimal_point,
    is_currency,
    may_be_amount,
    numbers_and_units,
)

MOST_CODES = 20  # More distinct numbers than this are measurements, and no codes.

_LABEL = r"^\d+(\pL|\p{Lu}+| \pL+\.? [\pL.]+)$"  # Such as 12A, 4G and 12 Main Street.
_FIRST_WORDS = 100  # Units are looked for in all words only if these show one.
_MOSTLY = 0.9  # With a larger share of numbers, the other words are typing errors.
_STRAY = ("holds numbers but also {}", "correct that value or make it NULL")


def _readable(words: pa.Array) -> Array:
    """[point or comma as the decimal mark, word]"""
    not_finite = "|^[-+−]?(?i:inf|infinity|nan)$"
    return np.array([matching(words, number_pattern(mark) + not_finite) for mark in ".,"])


class NumberText:
    """What can be said of the distinct values of a text column. Its masks are over those."""

    def __init__(self, column: str, words: pa.Array) -> None:
        self._column, self.words, lower = column, words, pc.ascii_lower(words)
        self._is_gap = pc.is_in(lower, pa.array(GAPS, words.type)).to_numpy(zero_copy_only=False)
        self._numbers, self._units = words, []  # Without their units, and those, commonest first.
        readable = np.array([self._is_gap] * 2)  # A gap reads with either mark.
        # The full patterns are slow to compile, and most text has no digit, nor a dash for zero.
        if matching(lower, r"\d|(^|\W)(-|inf|infinity|nan)(\W|$)").any():
            readable |= _readable(words)
            others = words.filter(~readable.any(axis=0))[:_FIRST_WORDS]
            if any(map(may_be_amount, others.to_pylist())) and _has_amounts(others):
                self._numbers, units = numbers_and_units(words)
                readable = _readable(self._numbers) | self._is_gap
                self._unit_of_word = pc.if_else(readable.any(axis=0), units, "")
                counts = pc.value_counts(self._unit_of_word).to_pylist()
                ranked = sorted(((own["counts"], own["values"]) for own in counts), reverse=True)
                self._units = [unit for _, unit in ranked if unit]
        self.with_point, self.with_comma = readable  # Whether each is a number by that mark.
        self._is_number: Array = self.with_point | self.with_comma

    @lazy_property
    def all_numbers(self) -> bool:
        """Whether the words, with nothing else to go by, are numbers with at most one unit."""
        # A dash beside a single number is one of two categories.
        is_flag = self._is_gap.any() and np.count_nonzero(~self._is_gap) < 2
        if is_flag or not self._is_number.all() or self._unit_clash is not None:
            return False
        return not self._has_labels or (len(self.words) > MOST_CODES and not self._has_names)

    @property
    def looks_like_codes(self) -> bool:
        """As 1 and -1, +44 and +49, or (1) and (2). Amounts mark only some values, with a sign."""
        spellings = (r"^-?\d+$", r"^\+\d+$", r"^\(\d+\)$")
        is_few = len(self.words) <= MOST_CODES
        return is_few and any(matching(self.words, own).all() for own in spellings)

    @lazy_property
    def has_padded_codes(self) -> bool:
        """As postal codes are. One 007 among many shorter numbers is only a typing error."""
        is_number = self._is_number & ~self._is_gap
        if not (is_number.any() and (is_padded := matching(self.words, r"^0\d+$")).any()):
            return False
        lengths = pc.binary_length(self.words).to_numpy()
        shorter = (lengths[is_number] < lengths[is_padded].min()).sum()
        return bool(matching(self.words, r"^\d+$")[is_number].all() and shorter <= is_padded.sum())

    @property
    def has_grouping(self) -> bool:
        """Whether a value marks thousands."""
        group = "." if self.decimal_mark == "," else ","
        return bool(matching(self._numbers, rf"\d[{group}{GROUP_MARKS}]\d").any())

    def refuse_near_miss(self) -> None:
        """Refuse a column that is plainly meant as numbers, rather than take it for categories."""
        if len(self.words) <= MOST_CODES or self.has_padded_codes:
            return
        is_number = self._is_number & self._with_unit("") if self._has_labels else self._is_number
        if is_number.mean() > _MOSTLY:
            if not is_number.all():
                raise self._error(~is_number, *_STRAY)
            self.unit()

    def unit(self, known: str = "") -> str:
        """The one unit, or ''. `known` is that of the column's earlier values."""
        self._refuse_others()
        others = [unit for unit in self._units if singular(unit) != singular(known)]
        if known and others:
            problem = f"has had the unit {shown(known)}, and now has {{}}"
            raise self._error(self._with_unit(others[0]), problem)
        if not known and self._unit_clash is not None:
            raise self._unit_clash
        return known or next(iter(self._units), "")

    def later_unit(self, known: str) -> str:
        """`unit`, for later rows. If the fitted ones had none, 7% might mean 7 or 0.07."""
        unit = self.unit(known)
        if unit != known and not is_currency(unit):
            problem = "has held numbers without a unit, and now has {}"
            raise self._error(~self._with_unit(""), problem)
        return unit

    @lazy_property
    def decimal_mark(self) -> str | None:
        """The mark that reads all values, or None if they have neither points nor commas."""
        self._refuse_others()
        if self.with_point.all():
            has_mark = matching(self._numbers, "[.,]") & ~self._is_gap
            if self.with_comma.all() and has_mark.any():
                return self._mark_before_three_digits(has_mark)
            return "." if has_mark.any() else None
        self._refuse_mixed_marks(self.with_point, self.with_comma)
        return ","

    def values(self, decimal_mark: str | None = None) -> Array:
        self._refuse_others()
        mark = decimal_mark or self.decimal_mark or "."
        self._refuse_mixed_marks(self.with_comma if mark == "," else self.with_point)
        return plain_numbers(pc.if_else(self._is_gap, None, self._numbers), mark)

    def _mark_before_three_digits(self, has_mark: Array) -> str:
        """Where every value reads both ways, as 1,200 does, only a currency can tell."""
        has_comma = matching(self._numbers, ",")
        currency = next(filter(is_currency, self._units), None)
        has_hundreds = matching(self._numbers, r"^\D*\d{3}\D*$").any()
        has_both_marks = has_comma.any() and matching(self._numbers, r"\d\.").any()
        if currency and has_hundreds and not has_both_marks:
            return "." if has_comma.any() else ","  # Beside €950, €1.200 is over a thousand.
        # Nobody writes 950 and 87 beside decimals like 1.200, but a lone 999 may stand for a gap.
        wholes = self._numbers.filter(~has_mark & ~self._is_gap)
        may_be_counts = has_hundreds and len(wholes.unique()) > 1
        if has_decimal_point(currency) if currency else not (has_comma.any() or may_be_counts):
            return "."
        mark, culprits = ("comma", has_comma) if has_comma.any() else ("point", has_mark)
        raise self._error(culprits, f"has {{}}, whose {mark} may mark decimals or thousands")

    def _with_unit(self, unit: str) -> Array:
        return np.asarray(pc.equal(self._unit_of_word, unit))

    @lazy_property
    def _has_labels(self) -> bool:
        """Whether what could be units may as well be parts of names, as in 12A and TOP 10."""
        if not self._units:
            return False
        is_varied = len(self._units) > MOST_CODES and not is_currency(self._units[0])
        is_label = matching(self.words, _LABEL)[~self._with_unit("")].all()
        return bool(is_varied or is_label or self._has_names)

    @property
    def _has_names(self) -> bool:
        """Whole numbers with a zero in front, or after a currency's code that is also a word."""
        is_name = matching(self.words, NAME_START) | matching(self._numbers, r"^0\d")
        return bool(is_name.any() and not matching(self._numbers, r"\d[.,]\d").any())

    @lazy_property
    def _unit_clash(self) -> UnreadableColumn | None:
        """A number without a unit goes only with a currency, since 900 is not 900k. Or it is 0."""
        if not self._units:
            return None
        first, *others = self._units
        examples = f"as in {self._example(self._with_unit(first))} and {{}}"
        for unit in others:
            if singular(unit) != singular(first):
                return self._error(self._with_unit(unit), f"has two units, {examples}")
        is_bare = self._with_unit("") & self._is_number & matching(self.words, "[1-9]")
        if is_bare.any() and not is_currency(first):
            return self._error(is_bare, f"has numbers with a unit and without, {examples}")
        return None

    def _refuse_others(self) -> None:
        if not self._is_number.all():
            raise self._error(~self._is_number, *_STRAY)

    def _refuse_mixed_marks(self, *readable: Array) -> None:
        """Unless all words read by one of some marks. The rarer spelling is the culprit."""
        if not (best := max(readable, key=np.count_nonzero)).all():
            raise self._error(~best, "mixes decimal points and commas, as in {}")

    def _example(self, culprits: Array) -> str:
        return shown(pc.min(self.words.filter(pa.array(culprits))).as_py())

    def _error(
        self, culprits: Array, problem: str, remedy: str = "convert it in a view"
    ) -> UnreadableColumn:
        return UnreadableColumn(self._column, problem.format(self._example(culprits)), remedy)


def _has_amounts(words: pa.Array) -> bool:
    return bool(_readable(numbers_and_units(words)[0]).any())
