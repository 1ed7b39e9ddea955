"""How a cell of text reads. The encoder follows this in Arrow, and `conditions/` in SQL."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from duckrough.options import MISSING_MARKERS
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.table.unit_text import GROUP_MARKS, singular

Replacements: TypeAlias = list[tuple[str, str]]

# What is trimmed from any word. A column's own cells may add other white space.
USUAL_PADDING = " \t\n\r\u00a0"
WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
# Missing among numbers: the usual markers, and those of spreadsheets and statistics programs.
_DASHES = ("-", "--", "–", "—", "−", ".")
GAPS = (*MISSING_MARKERS, *_DASHES, "#n/a", "#div/0!", "#value!", "#num!", "#ref!")
NOT_FINITE = tuple(sign + word for word in ("inf", "infinity", "nan") for sign in ("", "-", "+"))
TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), "true") | dict.fromkeys(
    ("false", "f", "no", "n"), "false"
)
PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
# Accounts write a negative number as (0.63), or as 0.63-, whose sign is then moved to the front.
SIGNS = [("−", "-"), ("(", "-"), (")", "")]
SPACING = [(mark, "") for mark in GROUP_MARKS]


def digits_pattern(decimal_mark: str) -> str:
    """A number without its sign and exponent, in a syntax that all engines share."""
    group = "," if decimal_mark == "." else "."
    lakhs = "|[1-9][0-9]?(,[0-9][0-9])+,[0-9]{3}" * (group == ",")
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{group}{GROUP_MARKS}][0-9]{{3}})+{lakhs})"
    return f"({whole}([{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)"


def mark_steps(decimal_mark: str) -> Replacements:
    """In turn, they take out the marks of thousands and leave a decimal point."""
    return [(",", "")] if decimal_mark == "." else [(".", ""), (",", ".")]


def unit_steps(unit: str) -> Replacements:
    """They take out a unit, also in its plural or with the point of an abbreviation."""
    spellings = set()
    for stem in (singular(part.rstrip(".")) for part in unit.split()):
        forms = {stem, *[stem + "s"] * (singular(stem + "s") == stem)}
        spellings |= forms | {form + "." for form in forms if form[-1].isalpha()}
    return [(form, "") for form in sorted(spellings, key=lambda form: (-len(form), form))]


def replaced(words: pa.Array, steps: Iterable[tuple[str, str]]) -> pa.Array:
    for old, new in steps:
        words = pc.replace_substring(words, old, new)
    return words


def plain_numbers(words: pa.Array, marks: Replacements) -> Array:
    """Of trimmed words without a unit. One that the steps do not make a number gives NaN."""
    try:
        plain = replaced(words, marks)
        numbers = plain.cast(pa.float64())
    except pa.ArrowInvalid:
        plain = replaced(plain, SPACING + SIGNS)
        plain = pc.replace_substring_regex(plain, "^(.+)-$", r"-\1")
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
