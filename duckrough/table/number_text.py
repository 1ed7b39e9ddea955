"""Numbers that arrive as text, because of a decimal comma, a missing marker or a typo."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc

MOST_CODES = 20

_GROUP_MARKS = " '’\u00a0\u202f"
_NOT_FINITE = r"(?i:inf|infinity|nan)"
_NUMBER = rf"[-+−]?\d[\d.,{_GROUP_MARKS}]*"
_AMOUNT = rf"[-+−]?[$€£¥]\s*\(?{_NUMBER}|{_NUMBER}(\s*[%‰$€£¥°]|\s|[.,]\d+)[\pL/²³]{{0,6}}"
_WITH_UNIT = rf"^\(?({_AMOUNT})[-)]?$"
# Accounts write a negative number as (0.63) or 0.63-.
LEDGER_NEGATIVE = r"^\(?([^()]*)[-)]$"


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_GROUP_MARKS}]\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    signed = rf"[-+−]?({digits}|{_NOT_FINITE})|\({digits}\)|{digits}[-−]"
    return rf"^[\s\x{{a0}}]*({signed})[\s\x{{a0}}]*$"


def _matches(words: pa.Array, pattern: str) -> Array:
    found: Array = pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)
    return found


@dataclass(frozen=True)
class NumberText:
    """What can be said of the distinct values of a text column, in the name of that column."""

    column: str
    words: pa.Array
    with_point: Array  # Whether each is a number if the point is the decimal mark.
    with_comma: Array

    @classmethod
    def read(cls, column: str, words: pa.Array) -> "NumberText":
        # The full patterns are slow to compile, and most text has no digit.
        if not _matches(words, rf"\d|{_NOT_FINITE}").any():
            return cls(column, words, *np.zeros((2, len(words)), bool))
        return cls(column, words, *(_matches(words, _pattern(*marks)) for marks in (".,", ",.")))

    @property
    def all_numbers(self) -> bool:
        return bool((self.with_point | self.with_comma).all())

    @property
    def looks_like_codes(self) -> bool:
        return len(self.words) <= MOST_CODES and bool(
            _matches(self.words, r"^[-+(]?\d+[-)]?$").all()
        )

    @property
    def has_grouping(self) -> bool:
        """Whether a value marks thousands, which a plain cast in SQL would misread."""
        group = "," if self.with_point.all() else "."
        return bool(_matches(self.words, rf"\d[{group}{_GROUP_MARKS}]\d").any())

    def refuse_near_miss(self) -> None:
        """Refuse a column that is plainly meant as numbers, rather than take it for categories."""
        numbers = self.with_point | self.with_comma
        if len(self.words) <= MOST_CODES:
            return
        if numbers.mean() > 0.9:
            self._refuse_others()
        if (numbers | _matches(self.words, _WITH_UNIT)).mean() > 0.9:
            raise self._error(~numbers, "holds numbers with a unit, such as {}; strip it in a view")

    @property
    def decimal_mark(self) -> str | None:
        """The mark that reads all values, or None if they have neither points nor commas."""
        self._refuse_others()
        if self.with_point.all():
            if self.with_comma.all() and (commas := _matches(self.words, ",")).any():
                raise self._error(
                    commas,
                    "has {}, whose comma may mark decimals or thousands; convert it in a view",
                )
            return "." if _matches(self.words, "[.,]").any() else None
        if self.with_comma.all():
            return ","
        raise self._mixed_marks(min(~self.with_point, ~self.with_comma, key=np.count_nonzero))

    def values(self, decimal_mark: str | None = None) -> Array:
        self._refuse_others()
        has_commas = (decimal_mark or self.decimal_mark) == ","
        readable = self.with_comma if has_commas else self.with_point
        if not readable.all():
            raise self._mixed_marks(~readable)
        plain = pc.replace_substring(self.words, "." if has_commas else ",", "")
        plain = pc.replace_substring(plain, ",", ".")
        plain = pc.replace_substring_regex(plain, rf"[\s{_GROUP_MARKS}]", "")
        plain = pc.replace_substring(plain, "−", "-")
        plain = pc.replace_substring_regex(plain, LEDGER_NEGATIVE, r"-\1")
        numbers: Array = pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False)
        return numbers

    def _mixed_marks(self, culprits: Array) -> RoughError:
        return self._error(
            culprits, "mixes decimal points and commas, as in {}; convert it in a view"
        )

    def _refuse_others(self) -> None:
        if not self.all_numbers:
            others = ~(self.with_point | self.with_comma)
            raise self._error(
                others, "holds numbers but also {}; correct that value or make it NULL"
            )

    def _error(self, culprits: Array, problem: str) -> RoughError:
        example = shown(pc.min(self.words.filter(pa.array(culprits))).as_py())
        return RoughError(
            f"column {shown(self.column)} {problem.format(example)}, "
            "or name the column in categorical := [...] or exclude := [...]"
        )
