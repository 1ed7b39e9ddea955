"""How a cell of text reads. The encoder follows this in Arrow, and `conditions/` in SQL."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from duckrough.options import MISSING_MARKERS
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc

Replacements: TypeAlias = list[tuple[str, str]]

# What is trimmed from any word. A column's own cells may add other white space.
USUAL_PADDING = " \t\n\r\u00a0"
WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))  # U+3000 is the last.
SPACES = "[ \u00a0\u202f]*"  # A pattern for what may part a number from its sign or unit.
GROUP_MARKS = " '’\u00a0\u202f"  # They mark thousands, whichever the decimal mark is.
# Missing among numbers: the usual markers, and those of spreadsheets and statistics programs.
_DASHES = ("-", "--", "–", "—", "−", ".")
GAPS = (*MISSING_MARKERS, *_DASHES, "#n/a", "#div/0!", "#value!", "#num!", "#ref!")
NOT_FINITE = tuple(sign + word for word in ("inf", "infinity", "nan") for sign in ("", "-", "+"))
TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), "true") | dict.fromkeys(
    ("false", "f", "no", "n"), "false"
)
PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
SPACING = [(mark, "") for mark in GROUP_MARKS]
# Accounts write a negative number as (0.63), or as 0.63-, whose sign is then moved to the front.
_SIGNS = [("−", "-"), ("(", "-"), (")", "")]
TRAILING_MINUS = ("^(.+)-$", r"-\1")  # A pattern and its replacement.
# By the decimal mark. Where that is unknown, either mark is taken for it.
_MARK_STEPS = {".": [(",", "")], ",": [(".", ""), (",", ".")], None: [(",", ".")]}


def number_pattern(decimal_marks: str, spaces: str = "", exponent: str = "[0-9]+") -> str:
    """A whole cell that is a number by one of the marks, in a syntax that all engines share.

    `spaces` is a pattern for what may stand round its sign, and `exponent` one for those digits.
    """
    number = f"({'|'.join(map(_digits_pattern, decimal_marks))})([eE][-+]?{exponent})?"
    signed = f"[-+−]?{spaces}{number}|[(]{spaces}{number}{spaces}[)]|{number}{spaces}[-−]"
    return f"^{spaces}({signed}){spaces}$"


def _digits_pattern(decimal_mark: str) -> str:
    group = "," if decimal_mark == "." else "."
    lakhs = "|[1-9][0-9]?(,[0-9][0-9])+,[0-9]{3}" if group == "," else ""  # India's 12,34,567.
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{group}{GROUP_MARKS}][0-9]{{3}})+{lakhs})"
    return f"({whole}([{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)"


def singular(unit: str) -> str:
    """One name for 'day' and 'days', though not for 'm' and 'ms'."""
    return re.sub(r"(?<=[^\W\d]{2})s$", "", unit)


def unit_steps(unit: str) -> Replacements:
    """They take out a unit, also in its plural or with the point of an abbreviation."""
    spellings = set()
    for stem in (singular(part.rstrip(".")) for part in unit.split()):
        forms = {stem, *[stem + "s"] * (singular(stem + "s") == stem)}
        spellings |= forms | {form + "." for form in forms if form[-1].isalpha()}
    return [(form, "") for form in sorted(spellings, key=lambda form: (-len(form), form))]


def number_steps(decimal_mark: str | None) -> Replacements:
    """In turn, they leave only the digits, a decimal point and a minus sign."""
    return [*_MARK_STEPS[decimal_mark], *SPACING, *_SIGNS]


def replaced(words: pa.Array, steps: Replacements) -> pa.Array:
    for old, new in steps:
        words = pc.replace_substring(words, old, new)
    return words


def matching(words: pa.Array, pattern: str) -> Array:
    found: Array = pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)
    return found


def plain_numbers(words: pa.Array, decimal_mark: str | None) -> Array:
    """Of trimmed words without a unit. One that the steps do not make a number gives NaN."""
    try:  # Most columns need none of the later steps.
        numbers = replaced(words, _MARK_STEPS[decimal_mark]).cast(pa.float64())
    except pa.ArrowInvalid:
        plain = replaced(words, number_steps(decimal_mark))
        plain = pc.replace_substring_regex(plain, *TRAILING_MINUS)
        is_number = pc.match_substring_regex(plain, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        numbers = pc.if_else(is_number, plain, None).cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def marked_numbers(markers: Sequence[str], sql_type: str) -> list[float]:
    """The markers of a missing value that are numbers or dates, as cells of a type read."""
    if sql_type.startswith(("DATE", "TIMESTAMP")):
        pattern = r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?"
        dates = pa.array([word for word in markers if re.fullmatch(pattern, word)], pa.string())
        return pc.cast(dates, pa.timestamp("s")).cast(pa.int64()).to_pylist() if len(dates) else []
    kind = np.float32 if sql_type == "FLOAT" else np.float64
    with np.errstate(over="ignore"):
        numbers = [float(kind(word)) for word in markers if PLAIN_NUMBER.fullmatch(word)]
    return [number for number in numbers if np.isfinite(number)]
