"""SQL that reads one column's cells as the encoder does, by the steps of `table/cell_text.py`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from duckrough.conditions.rule import Comparison
from duckrough.conditions.syntax import DuckDB, SQLite, Syntax, Unreadable, Untested
from duckrough.conditions.values import (
    SAFE_DIGITS,
    among,
    cut_in_type,
    float_sql,
    has_long_digits,
    typed_values,
)
from duckrough.errors import shown
from duckrough.runtime.lazy import lazy_property
from duckrough.sql import scratch
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.cell_text import (
    GAPS,
    NOT_FINITE,
    SPACING,
    TRUTHS,
    USUAL_PADDING,
    WHITE_SPACE,
    marked_numbers,
    number_steps,
    unit_steps,
)
from duckrough.table.columns import ZONED, kind_of
from duckrough.table.date_text import moment_sql
from duckrough.table.number_times import DAY, SPREADSHEET_1970, TIME_FORMS, TimeForm
from duckrough.table.unit_text import has_decimal_point, is_currency

_Attribute = TypeVar("_Attribute", NumericAttribute, CategoricalAttribute)
_NO_NUMBER = (*GAPS, *NOT_FINITE)  # Any other word among numbers stops the query.
_NUMBERS_BY_MARK = {
    None: "unambiguous numbers",
    ".": "numbers with a decimal point",
    ",": "numbers with a decimal comma",
}


class Number(NamedTuple):
    value: str
    is_present: str = ""  # Without it, the value itself is NULL for a missing cell.

    @property
    def or_null(self) -> str:
        if not self.is_present:
            return self.value
        return f"CASE WHEN {self.is_present} THEN {self.value} END"

    def presence(self, is_wanted: bool) -> str:
        """The test that the cell has a number, or if that is not wanted, that it has none."""
        if self.is_present == f"isfinite({self.value})":  # That test then says it all.
            return self.is_present + " IS NOT TRUE" * (not is_wanted)
        return f"{self.or_null} IS {'NOT ' * is_wanted}NULL"


@dataclass
class _Reader(Generic[_Attribute]):
    syntax: Syntax
    attribute: _Attribute
    sql_type: str
    checks: dict[str, str]  # From a test for an unreadable cell to the SQL that raises an error.

    def __post_init__(self) -> None:
        self.cell, self.kind = self.syntax.column(self.attribute.name), kind_of(self.sql_type)

    def _among_any_case(self, word: str, words: Sequence[str]) -> str:
        """Only the case of ASCII letters is ignored, and LOWER may change others too."""
        if all(item.isascii() or not item.isalpha() for item in "".join(words)):
            word = f"LOWER({word})"
        else:
            letters = sorted(set(re.findall("[a-z]", "".join(words))))
            word = self.syntax.replaced(word, [(letter.upper(), letter) for letter in letters])
        return among(word, map(self.syntax.text, words))


class NumberReader(_Reader[NumericAttribute]):
    """Its SQL holds for any cell. `wording.py` drops the guards that one source does not need."""

    may_be_infinite = may_have_hour_24 = True

    @property
    def word(self) -> str:
        return self.syntax.trimmed(self.cell, USUAL_PADDING)

    @lazy_property
    def fills(self) -> list[float]:
        """The markers of a missing value that are numbers or dates."""
        return marked_numbers(self.attribute.markers, self.sql_type)

    @lazy_property
    def needs_cast(self) -> bool:
        """Long numbers may share a double, and a FLOAT column may be a DOUBLE in later rows."""
        return has_long_digits(self.sql_type) or self.sql_type == "FLOAT"

    def double(self) -> str:
        number = self.number().or_null
        is_part = isinstance(self.attribute, CalendarAttribute)
        return self.syntax.to_double.format(number) if is_part else number

    def sql(self, *comparisons: Comparison) -> str:
        cuts = [item.cut for item in comparisons if item.has_cut]
        number, written = self._in_own_type(cuts) or (self.number(), list(map(float_sql, cuts)))
        tests = [
            f"{number.value} {item.operator} {written[cuts.index(item.cut)]}"
            if item.has_cut
            else number.presence(item.operator != "missing")
            for item in comparisons
        ]
        return " AND ".join([*tests, number.is_present] if cuts and number.is_present else tests)

    def _in_own_type(self, cuts: list[float]) -> tuple[Number, list[str]] | None:
        """People read DuckDB's SQL, so there a cell is compared without a cast where it can be."""
        is_part, offset = isinstance(self.attribute, CalendarAttribute), self.attribute.offset
        is_typed = self.kind == "temporal" or (self.kind == "number" and not self.needs_cast)
        if is_part or not is_typed or not isinstance(self.syntax, DuckDB):
            return None
        written = [
            cut_in_type(value, self.sql_type, offset)
            for value in (*cuts, *(fill - offset for fill in self.fills))
        ]
        # A time of day or an interval has no literal for a cut, and no `isfinite`.
        if not all(written) or not cut_in_type(0, self.sql_type, offset):
            return None
        cell = self.cell
        for fill in written[len(cuts) :]:
            cell = f"nullif({cell}, {fill})"
        return Number(cell, f"isfinite({cell})" * self.may_be_infinite), written

    def number(self) -> Number:
        attribute, syntax = self.attribute, self.syntax
        if attribute.date_format is not None or self.kind == "temporal":
            return self._from_moment()
        if self.kind == "text":
            value, is_present = self._from_text()
        else:
            value, is_finite = syntax.number(self.cell, self.sql_type, attribute.offset)
            is_present = is_finite * self.may_be_infinite
            if isinstance(syntax, SQLite):
                self._check(syntax.is_number.format(self.cell), "plain numbers", _NO_NUMBER)
        for fill in self.fills:
            value = f"NULLIF({value}, {float_sql(fill - attribute.offset)})"
        number = Number(value, is_present)
        if isinstance(attribute, CalendarAttribute):
            assert attribute.time_form is not None
            return self._part_of(number.or_null, TIME_FORMS[attribute.time_form], attribute.part)
        return number

    def _from_text(self) -> Number:
        syntax, unit = self.syntax, self.attribute.unit
        mark = self.attribute.decimal_mark or ("." if has_decimal_point(unit) else None)
        bare = syntax.replaced(self.word, unit_steps(unit))
        is_present = " AND NOT ".join([syntax.has_digit(self.cell), *self._is_marker_with_digits()])
        if mark is None:  # The source had only whole numbers, so each cell must show its own mark.
            one_comma = f"{bare} LIKE '%,%' AND {bare} NOT LIKE '%,%,%'"
            has_comma = f"{bare} LIKE '%.%.%' OR {one_comma} AND {bare} NOT LIKE '%,%.%'"
            ungrouped = f"REPLACE({bare}, CASE WHEN {has_comma} THEN '.' ELSE ',' END, '')"
            plain = syntax.replaced(ungrouped, number_steps(None))
        else:
            plain = syntax.replaced(bare, number_steps(mark))
        digits = syntax.rtrim.format(word=plain, character="-")
        end = syntax.rtrim.format(word=bare, character=" ") if unit else bare
        sign = f"CASE WHEN {end} LIKE '%-' OR {end} LIKE {syntax.text('%−')} THEN -1 ELSE 1 END"
        cases = f"WHEN {is_present} THEN {syntax.to_double.format(digits)} * {sign}"
        is_readable = syntax.is_written_number(bare, digits, mark)
        if unit and is_currency(unit):  # Accounts write a zero as $ -.
            dash = syntax.replaced(bare, SPACING)
            is_zero = f"{bare} <> {self.word} AND {dash} IN ('-', '--', '(-)')"
            is_readable, cases = f"{is_readable} OR {is_zero}", f"WHEN {is_zero} THEN 0 {cases}"
        expected = _NUMBERS_BY_MARK[mark] + f" in {shown(unit)}" * bool(unit)
        self._check(is_readable, expected, _NO_NUMBER)
        return Number(f"CASE {cases} END")

    def _from_moment(self) -> Number:
        syntax, attribute, form = self.syntax, self.attribute, self.attribute.date_format
        if form is None:
            moment = syntax.moment(self.cell, self.sql_type)
            if isinstance(syntax, SQLite):
                is_iso = syntax.is_iso_moment.format(moment)
                self._check(is_iso, "ISO 8601 text without a zone", ("infinity", "-infinity"))
        elif isinstance(syntax, DuckDB):
            moment = moment_sql(self.word, form)
            self._check(f"{moment} IS NOT NULL", f"dates in the format {shown(form)}", ())
            for is_marker in self._is_marker_with_digits():
                moment = f"CASE WHEN NOT {is_marker} THEN {moment} END"
        else:
            raise Unreadable("it holds dates or times as text")
        is_part, seconds = isinstance(attribute, CalendarAttribute), syntax.seconds.format(moment)
        fills = [] if form else list(map(float_sql, self.fills))
        if self.sql_type == "TIME" and not isinstance(syntax, DuckDB) and (fills or not is_part):
            raise Unreadable("its type is TIME")
        is_present = among(seconds, fills, is_negated=True) if fills else ""
        if not isinstance(attribute, CalendarAttribute):
            return Number(seconds, is_present)
        wraps = self.sql_type in ("TIME", "TIME_NS") and self.may_have_hour_24
        return Number(syntax.parts[attribute.part].format(moment) + " % 24" * wraps, is_present)

    def _part_of(self, number: str, form: TimeForm, part: str) -> Number:
        """Of a time that is saved as a number, as `TimeForm.seconds` has it."""
        syntax, quotient = self.syntax, self.syntax.quotient.format
        if isinstance(syntax, Untested):
            raise Unreadable("its numbers are times")
        whole, months = syntax.to_whole.format(number), "0"
        if form.counts_days:
            seconds = f"({whole} - {SPREADSHEET_1970}) * {DAY}"
        elif form.per_second:
            seconds = quotient(whole, form.per_second)
        else:
            year, month = (quotient(whole, form.field(position)) for position in (0, 1))
            months = f"({year} - 1970) * 12 + {month} % 100 - 1"
            terms = (f"{quotient(whole, by)} % 100 * {each}" for by, each in form.seconds_by_field)
            seconds = " + ".join([str(-DAY * (form.pairs > 1)), *terms])
        value = syntax.parts[part].format(syntax.since_1970.format(months=months, seconds=seconds))
        return Number(Number(value, f"{number} >= {form.low} AND {number} < {form.high}").or_null)

    def _is_marker_with_digits(self) -> list[str]:
        """A test for markers such as -999, or none if the attribute has no such marker."""
        markers = [word for word in self.attribute.markers if re.search(r"\d", word)]
        return [f"({self._among_any_case(self.word, markers)})"] if markers else []

    def _check(self, test: str, expected: str, gaps: Sequence[str]) -> None:
        """Has the query stop at a cell that fails the test, and is neither a marker nor a gap."""
        syntax = self.syntax
        message = syntax.text(f"column {shown(self.attribute.name)} must hold {expected}, but has ")
        is_missing = self._among_any_case(self.word, (*self.attribute.markers, *gaps))
        is_unreadable = f"{syntax.fails.format(test)} AND NOT ({is_missing})"
        self.checks[is_unreadable] = syntax.stop.format(message=message, cell=self.cell)


class CategoryReader(_Reader[CategoricalAttribute]):
    def sql(self, *comparisons: Comparison) -> str:
        return " AND ".join(map(self._test, comparisons))

    def _test(self, comparison: Comparison) -> str:
        codes = pa.array(comparison.codes, pa.int64())
        words = self.attribute.vocabulary.words.take(codes).to_pylist()
        is_missing = self._is_missing()
        if comparison.operator == "missing":
            return f"({is_missing})"
        if comparison.operator == "in":
            return self._is_among(words) if words else "1 = 0"
        either = f"{self._is_among(words)} OR {is_missing}" if words else is_missing
        return self.syntax.fails.format(either)

    @lazy_property
    def _word(self) -> str:
        """The trimmed cell, or nothing if the column's type is not compared as text."""
        if not (self.kind == "text" or self.sql_type.startswith(("ENUM", "UUID"))):
            return ""
        if isinstance(self.syntax, Untested):
            _refuse_confusable(self.attribute)
        padding = dict.fromkeys(USUAL_PADDING + self.attribute.padding)
        return self.syntax.trimmed(self.cell, "".join(padding))

    @lazy_property
    def _number(self) -> str:
        """A word among numeric codes is only an unseen category, so it needs no check."""
        attribute = NumericAttribute(self.attribute.name, markers=self.attribute.markers)
        checks = {} if self.kind == "number" else self.checks
        return NumberReader(self.syntax, attribute, self.sql_type, checks).double()

    def _is_missing(self) -> str:
        syntax, cell, markers = self.syntax, self.cell, self.attribute.markers
        if self._word:
            may_be_null = self._word if isinstance(syntax, Untested) else cell  # Oracle's '' is.
            return f"{may_be_null} IS NULL OR {self._among_any_case(self._word, markers)}"
        if self.kind == "other":  # A UNION whose member is NULL is not NULL, but its text says so.
            return f"{cell} IS NULL OR {self._among_any_case(f'{cell}::VARCHAR', markers)}"
        if self.sql_type == "BOOLEAN":
            marked = (word for word in ("true", "false") if word in markers)
            tests = [f"{cell} IS NULL", *(syntax.is_truth(cell, word == "true") for word in marked)]
        else:
            tests = [f"{self._number} IS NULL"]
        if isinstance(syntax, SQLite) and self.kind != "temporal":  # The cell may be any text.
            if self.kind == "number":
                is_word = f"TYPEOF({cell}) = 'text' AND NOT ({syntax.is_number.format(cell)})"
                tests[0] += f" AND NOT ({is_word})"
            infinities = ("inf", "-inf") * (self.sql_type in SAFE_DIGITS)
            tests.append(self._among_any_case(syntax.trimmed(cell), (*markers, *infinities)))
        return " OR ".join(tests)

    def _is_among(self, words: list[str]) -> str:
        syntax, cell, sql_type = self.syntax, self.cell, self.sql_type
        if self._word:
            return self._is_spelling_of(words)
        if sql_type == "BOOLEAN":
            return f"({' OR '.join(syntax.is_truth(cell, word == 'true') for word in words)})"
        if isinstance(syntax, DuckDB):
            known = self.attribute.vocabulary.words
            operand, write = typed_values(self.attribute.name, sql_type, known)
            return among(operand, map(write, words))
        if self.kind == "other":
            raise Unreadable(f"its categories are of type {shown(sql_type)}")
        if self.kind == "temporal":
            cast = f"SELECT epoch(word::TIMESTAMP{'TZ' * (sql_type == ZONED)}) FROM input"
            seconds = scratch.query(cast, pa.table({"word": words})).to_pylist()
            return among(self._number, map(float_sql, seconds))
        if sql_type.endswith(("INT", "INTEGER")) and all(abs(int(word)) < 2**63 for word in words):
            return among(syntax.unrounded.format(cell), words)
        digits = max(len(Decimal(word).normalize().as_tuple().digits) for word in words)
        if sql_type not in SAFE_DIGITS and digits > SAFE_DIGITS["DOUBLE"]:
            raise Unreadable("its codes have more digits than a float keeps")
        to_float = np.float32 if sql_type == "FLOAT" else np.float64
        return among(self._number, (float_sql(to_float(word)) for word in words))

    def _is_spelling_of(self, words: list[str]) -> str:
        """Besides the words themselves, it takes the spellings that `read_like` maps to them."""
        syntax, word, known = self.syntax, self._word, self.attribute.vocabulary.words.to_pylist()
        is_listed = among(word, map(syntax.text, words))
        truths = [TRUTHS.get(item.lower()) for item in known]
        wholes = [item for item in words if re.fullmatch(r"-?\d+", item)]
        if all(truths):  # Y is yes, if the source has no other word for that.
            meant = {TRUTHS[item.lower()] for item in words}
            spellings = [
                key for key, own in TRUTHS.items() if own in meant and truths.count(own) == 1
            ]
            if spellings:
                return f"({is_listed} OR {self._among_any_case(word, spellings)})"
        elif wholes and not isinstance(syntax, Untested):  # 2.0 is 2, unless it is known itself.
            stem = syntax.rtrim.format(word=word, character="0")
            as_float = among(stem, (syntax.text(f"{item}.") for item in wholes))
            if dotted := [item for item in known if re.fullmatch(r"-?\d+\.0*", item)]:
                as_float += f" AND {among(word, map(syntax.text, dotted), is_negated=True)}"
            return f"({is_listed} OR {as_float})"
        return is_listed


def _refuse_confusable(attribute: CategoricalAttribute) -> None:
    if attribute.padding not in ("", WHITE_SPACE):
        raise Unreadable("its words have white space round them that TRIM may leave")
    seen: dict[str, str] = {}
    for word in attribute.vocabulary.words.to_pylist():
        if not re.fullmatch(r"[ -\[\]-~]+", word):  # Printable ASCII, but for the backslash.
            raise Unreadable(
                f"its character set or collation may confuse {shown(word)} with another word"
            )
        # Collations may ignore case, and zeros in front of a number.
        first = seen.setdefault(re.sub(r"(?<!\d)0+(?=\d)", "", word.lower()), word)
        if first != word:
            raise Unreadable(f"its collation may take {shown(first)} for {shown(word)}")
