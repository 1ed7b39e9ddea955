"""What an attribute reads, and comparisons with it, as SQL for later rows in any database.

It follows from the attribute and its column's type alone. `table/cell_text.py` defines the reading,
and a `Syntax` has the few functions in which databases differ.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Comparison
from duckrough.conditions.syntax import SYNTAXES, Syntax, Unreadable, Untested
from duckrough.conditions.values import date_sql, float_sql, is_date, typed_values
from duckrough.errors import shown
from duckrough.options import MISSING_MARKERS
from duckrough.sql import scratch
from duckrough.table.attributes import Attribute, CategoricalAttribute, NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.cell_text import (
    GAPS,
    NOT_FINITE,
    SIGNS,
    SPACING,
    TRUTHS,
    USUAL_PADDING,
    WHITE_SPACE,
    mark_steps,
    marked_numbers,
    unit_steps,
)
from duckrough.table.columns import Column
from duckrough.table.date_text import moment_sql
from duckrough.table.number_times import DAY, SPREADSHEET_1970, TIME_FORMS, TimeForm
from duckrough.table.unit_text import has_decimal_point, is_currency

_MOST_ARGUMENTS = 100  # Of a function, in SQLite.
_NO_NUMBER = (*GAPS, *NOT_FINITE)  # Any other word among numbers is refused.


class _Number(NamedTuple):
    value: str
    is_present: str = ""  # Without it, the value itself is NULL for a missing cell.

    @property
    def sql(self) -> str:
        return (
            f"CASE WHEN {self.is_present} THEN {self.value} END" if self.is_present else self.value
        )


class Dialect:
    """Each writes one expression, since it gathers the checks that `finished` puts first."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._refusals: dict[str, str] = {}  # By the condition, the SQL that stops the query.

    def text(self, word: str) -> str:
        return self._syntax.text(word)

    def literal(self, number: float) -> str:
        """A cut, written so that the database takes it for the same double."""
        return float_sql(float(number), "DOUBLE")

    def formula(self, template: str, inner: str) -> str:
        """`template` is DuckDB's SQL, with `:x` where `inner`, of this dialect, belongs."""
        return self._syntax.formula(template, inner)

    def greatest(self, numbers: Sequence[str]) -> str:
        """Of numbers that are never NULL."""
        if len(numbers) == 1:
            return numbers[0]
        if len(numbers) > _MOST_ARGUMENTS:
            half = len(numbers) // 2
            numbers = [self.greatest(numbers[:half]), self.greatest(numbers[half:])]
        return f"{'MAX' if self._syntax.name == 'sqlite' else 'GREATEST'}({', '.join(numbers)})"

    def number(self, attribute: Attribute, sql_type: str) -> str:
        """What a numeric or calendar attribute reads: a double, or NULL for a missing cell."""
        assert isinstance(attribute, NumericAttribute)
        with self._syntax.reading(attribute.name):
            return self._number(attribute, _column(attribute, sql_type)).sql

    def condition(self, attribute: Attribute, sql_type: str, *comparisons: Comparison) -> str:
        """True where all the comparisons hold, and else false or NULL. It may be joined by AND."""
        column = _column(attribute, sql_type)
        with self._syntax.reading(attribute.name):
            if isinstance(attribute, NumericAttribute):
                tests = self._number_tests(attribute, column, comparisons)
            else:
                tests = [self._category_test(attribute, column, item) for item in comparisons]
        return " AND ".join(filter(None, tests))

    def finished(self, expression: str) -> str:
        """It stops at a cell that it cannot read, and does not take it for missing."""
        if self._refusals:
            checks = "".join(f"\nWHEN {test}\nTHEN {stop}" for test, stop in self._refusals.items())
            expression = f"CASE WHEN CASE{checks}\nELSE 1 END = 1 THEN\n{expression}\nEND"
        return self._syntax.heading + expression

    def _refuse(
        self, column: Column, attribute: Attribute, test: str, expected: str, gaps: Sequence[str]
    ) -> None:
        """Has the query stop at a cell that fails the test, and is neither a marker nor a gap."""
        syntax, cell = self._syntax, self._syntax.column(column.name)
        message = f"column {shown(column.name)} must hold {expected}, but has "
        missing = list(dict.fromkeys((*attribute.markers, *gaps)))
        is_missing = self._among_any_case(syntax.trimmed(cell, USUAL_PADDING), missing)
        condition = f"{syntax.fails(test)} AND NOT ({is_missing})"
        self._refusals[condition] = syntax.stop(self.text(message), cell)

    def _has_digits(self, cell: str, attribute: Attribute) -> str:
        """SQL for whether a cell has a digit, and is no marker of a missing value."""
        test = self._syntax.has_digit(cell)
        return " AND NOT ".join([test, *self._is_marker_with_digits(cell, attribute)])

    def _is_marker_with_digits(self, cell: str, attribute: Attribute) -> list[str]:
        """A test for markers such as -999, or none if the attribute has no such marker."""
        markers = [word for word in attribute.markers if re.search(r"\d", word)]
        word = self._syntax.trimmed(cell, USUAL_PADDING)
        return [f"({self._among_any_case(word, markers)})"] if markers else []

    def _among(self, operand: str, values: Sequence[str]) -> str:
        return (
            f"{operand} = {values[0]}"
            if len(values) == 1
            else f"{operand} IN ({', '.join(values)})"
        )

    def _among_any_case(self, word: str, words: Sequence[str]) -> str:
        """Only the case of ASCII letters is ignored."""
        if all(item.isascii() or not item.isalpha() for item in "".join(words)):
            word = f"LOWER({word})"
        else:
            letters = sorted(set(re.findall("[a-z]", "".join(words))))
            word = self._syntax.replaced(word, [(letter.upper(), letter) for letter in letters])
        return self._among(word, list(map(self.text, words)))

    def _number_tests(
        self, attribute: NumericAttribute, column: Column, comparisons: Sequence[Comparison]
    ) -> list[str]:
        number = self._number(attribute, column)
        cuts = [item for item in comparisons if item.has_cut]
        operand = number.value
        write: Callable[[float], str] = self.literal
        if self._syntax.name == "duckdb":  # People read these, so they get the plainest form.
            cell, sql_type = self._syntax.column(column.name), column.sql_type
            is_plain = type(attribute) is NumericAttribute and attribute.markers == MISSING_MARKERS
            if is_plain and all(is_date(item.cut, sql_type) for item in cuts) and cuts:
                operand, write = cell, partial(date_sql, sql_type=sql_type)
                number = number._replace(is_present=f"isfinite({cell})")
            elif Units.of(attribute, sql_type).is_whole and all(
                abs(item.cut) < 2**53 for item in cuts
            ):
                operand = re.sub(r"(::VARCHAR)?::DOUBLE$", "", operand)
        tests = [
            f"{operand} {item.operator} {write(item.cut)}"
            if item.has_cut
            else f"{number.sql} IS {'NOT ' * (item.operator != 'missing')}NULL"
            for item in comparisons
        ]
        return [*tests, number.is_present * bool(cuts)]

    def _category_test(
        self, attribute: CategoricalAttribute, column: Column, comparison: Comparison
    ) -> str:
        words = attribute.vocabulary.words.take(pa.array(comparison.codes, pa.int64())).to_pylist()
        is_listed, is_missing = self._categories(attribute, column, words)
        if comparison.operator == "in":
            return is_listed if words else "1 = 0"
        if comparison.operator == "missing":
            return f"({is_missing})"
        return self._syntax.fails(f"{is_listed} OR {is_missing}" if words else is_missing)

    def _number(self, attribute: NumericAttribute, column: Column) -> _Number:
        syntax, cell = self._syntax, self._syntax.column(column.name)
        if attribute.date_format is not None or column.kind == "temporal":
            return self._temporal(attribute, column)
        if column.kind == "text":
            number = self._number_in_text(attribute, column)
        else:
            number = _Number(*syntax.number(cell, column.sql_type, attribute.offset))
            if is_plain := syntax.is_plain_number(cell):
                self._refuse(column, attribute, is_plain, "plain numbers", _NO_NUMBER)
        for fill in marked_numbers(attribute.markers, column.sql_type):
            without = f"NULLIF({number.value}, {self.literal(fill - attribute.offset)})"
            number = number._replace(value=without)
        if isinstance(attribute, CalendarAttribute):
            assert attribute.time_form is not None
            return self._part_of_number(number.sql, TIME_FORMS[attribute.time_form], attribute.part)
        return number

    def _number_in_text(self, attribute: NumericAttribute, column: Column) -> _Number:
        syntax, unit, cell = self._syntax, attribute.unit, self._syntax.column(column.name)
        mark = attribute.decimal_mark or ("." if has_decimal_point(unit) else None)
        word = syntax.trimmed(cell, USUAL_PADDING)
        bare = syntax.replaced(word, unit_steps(unit))
        is_present = self._has_digits(cell, attribute)
        if mark is None:  # The source had only whole numbers, so each cell must show its own mark.
            one_comma = f"{bare} LIKE '%,%' AND {bare} NOT LIKE '%,%,%'"
            has_comma = f"{bare} LIKE '%.%.%' OR {one_comma} AND {bare} NOT LIKE '%,%.%'"
            group = f"CASE WHEN {has_comma} THEN '.' ELSE ',' END"
            plain = syntax.replaced(f"REPLACE({bare}, {group}, '')", [(",", "."), *SPACING, *SIGNS])
        else:
            plain = syntax.replaced(bare, [*mark_steps(mark), *SPACING, *SIGNS])
        digits = syntax.without_last(plain, "-")
        ends = f"{syntax.without_last(bare, ' ') if unit else bare} LIKE"
        sign = f"CASE WHEN {ends} '%-' OR {ends} {self.text('%−')} THEN -1 ELSE 1 END"
        value = f"{syntax.parsed(digits)} * {sign}"
        kind = {
            None: "unambiguous numbers",
            ".": "numbers with a decimal point",
            ",": "numbers with a decimal comma",
        }[mark]
        test = syntax.is_written_number(bare, digits, mark)
        value = f"WHEN {is_present} THEN {value}"
        if unit and is_currency(unit):  # Accounts write a zero as $ -.
            is_zero = f"{bare} <> {word} AND {syntax.replaced(bare, SPACING)} IN ('-', '--', '(-)')"
            test, value = f"{test} OR {is_zero}", f"WHEN {is_zero} THEN 0 {value}"
        self._refuse(column, attribute, test, kind + f" in {shown(unit)}" * bool(unit), _NO_NUMBER)
        return _Number(f"CASE {value} END")

    def _temporal(self, attribute: NumericAttribute, column: Column) -> _Number:
        syntax, sql_type, cell = self._syntax, column.sql_type, self._syntax.column(column.name)
        if attribute.date_format is not None:
            syntax.need_duckdb("it holds dates or times as text")
            moment = moment_sql(syntax.trimmed(cell, USUAL_PADDING), attribute.date_format)
            expected = f"dates in the format {shown(attribute.date_format)}"
            self._refuse(column, attribute, f"{moment} IS NOT NULL", expected, ())
            for is_marker in self._is_marker_with_digits(cell, attribute):
                moment = f"CASE WHEN NOT {is_marker} THEN {moment} END"
            sql_type = "TIMESTAMP"
        else:
            moment = syntax.moment(cell, sql_type)
            if is_iso := syntax.is_iso_moment(cell, sql_type):
                self._refuse(
                    column,
                    attribute,
                    is_iso,
                    "ISO 8601 text without a zone",
                    ("infinity", "-infinity"),
                )
        fills = list(map(self.literal, marked_numbers(attribute.markers, column.sql_type)))
        is_present = (
            f"{syntax.seconds(moment, sql_type)} NOT IN ({', '.join(fills)})" if fills else ""
        )
        if isinstance(attribute, CalendarAttribute):
            part = syntax.part(attribute.part, moment)
            if sql_type in ("TIME", "TIME_NS"):
                part = f"CASE {part} WHEN 24 THEN 0 ELSE {part} END"  # It may be 24:00:00.
            return _Number(part, is_present)
        return _Number(syntax.seconds(moment, sql_type), is_present)

    def _part_of_number(self, number: str, form: TimeForm, part: str) -> _Number:
        """As `TimeForm.seconds` has it."""
        syntax = self._syntax
        whole, months = syntax.whole(number), "0"
        if form.counts_days:
            seconds = f"({whole} - {SPREADSHEET_1970}) * {DAY}"
        elif form.per_second:
            seconds = syntax.quotient(whole, form.per_second)
        else:
            year, month = (syntax.quotient(whole, form.field(position)) for position in (0, 1))
            months = f"({year} - 1970) * 12 + {month} % 100 - 1"
            terms = (
                f"{syntax.quotient(whole, by)} % 100 * {length}"
                for by, length in form.seconds_by_field
            )
            seconds = " + ".join([str(-DAY * (form.pairs > 1)), *terms])
        value = syntax.part(part, syntax.since_1970(months, seconds))
        return _Number(_Number(value, f"{number} >= {form.low} AND {number} < {form.high}").sql)

    def _categories(
        self, attribute: CategoricalAttribute, column: Column, words: list[str]
    ) -> tuple[str, str]:
        """That a cell is one of the words, and that it is missing."""
        syntax, sql_type, cell = self._syntax, column.sql_type, self._syntax.column(column.name)
        if column.kind == "text" or sql_type.startswith("ENUM") or sql_type == "UUID":
            return self._words(attribute, column, words)
        as_text = syntax.stray_text(cell)
        markers = (*attribute.markers, *("inf", "-inf") * (sql_type in ("FLOAT", "DOUBLE")))
        is_marker = as_text and f"{as_text} IS NULL OR {self._among_any_case(as_text, markers)}"
        if sql_type == "BOOLEAN":
            tests = (syntax.is_truth(cell, word == "true") for word in words)
            marked = [
                syntax.is_truth(cell, word == "true")
                for word in ("true", "false")
                if word in attribute.markers
            ]
            return f"({' OR '.join(tests)})", " OR ".join([is_marker or f"{cell} IS NULL", *marked])
        plain = NumericAttribute(column.name, markers=attribute.markers)
        is_missing = f"{cell} IS NULL"
        # A UNION whose member is NULL is not NULL, but its text says so.
        if column.kind == "other":
            is_missing += f" OR {self._among_any_case(f'{cell}::VARCHAR', attribute.markers)}"
        if column.kind in ("number", "temporal"):
            # Among codes a word is an unseen one, so nothing is refused.
            number = (
                (Dialect(syntax) if column.kind == "number" else self)._number(plain, column).sql
            )
            is_missing = f"{number} IS NULL"
            if as_text and column.kind == "number":  # Any other word is an unseen category.
                is_word = f"TYPEOF({cell}) = 'text' AND NOT ({syntax.is_plain_number(cell)})"
                is_missing = f"{is_missing} AND NOT ({is_word}) OR {is_marker}"
        if not words:
            return "", is_missing
        if syntax.name == "duckdb":
            suffix, write = typed_values(column, attribute.vocabulary.words)
            return self._among(cell + suffix, list(dict.fromkeys(map(write, words)))), is_missing
        if column.kind == "number":
            return self._among(*self._codes(words, cell, number, sql_type)), is_missing
        if column.kind != "temporal":
            raise Unreadable(f"its categories are of type {shown(sql_type)}")
        cast = f"SELECT epoch(word::TIMESTAMP{'TZ' * column.has_zone}) FROM input"
        seconds = scratch.query(cast, pa.table({"word": words})).to_pylist()
        return self._among(number, list(map(self.literal, seconds))), is_missing

    def _codes(
        self, words: list[str], cell: str, number: str, sql_type: str
    ) -> tuple[str, list[str]]:
        if sql_type.endswith(("INT", "INTEGER")) and all(abs(int(word)) < 2**63 for word in words):
            return self._syntax.exact(cell), words
        if sql_type not in ("FLOAT", "DOUBLE") and any(
            len(Decimal(word).normalize().as_tuple().digits) > 15 for word in words
        ):
            raise Unreadable("its codes have more digits than a float keeps")
        kind = np.float32 if sql_type == "FLOAT" else np.float64
        return number, [self.literal(float(kind(word))) for word in words]

    def _words(
        self, attribute: CategoricalAttribute, column: Column, words: list[str]
    ) -> tuple[str, str]:
        """Besides the words themselves, it takes the spellings that `read_like` maps to them."""
        syntax, known = self._syntax, attribute.vocabulary.words.to_pylist()
        if isinstance(syntax, Untested):
            _refuse_confusable(known, attribute.padding)
        cell = syntax.column(column.name)
        word = syntax.trimmed(cell, "".join(dict.fromkeys(USUAL_PADDING + attribute.padding)))
        is_null = word if isinstance(syntax, Untested) else cell  # To Oracle, '' is NULL.
        is_missing = f"{is_null} IS NULL OR {self._among_any_case(word, attribute.markers)}"
        if not words:
            return "", is_missing
        is_listed = self._among(word, list(map(self.text, words)))
        truths = [TRUTHS.get(item.lower()) for item in known]
        wholes = [item for item in words if re.fullmatch(r"-?\d+", item)]
        if all(truths):  # Y is yes, if the source has no other word for that.
            meant = {TRUTHS[item.lower()] for item in words}
            spellings = [
                key for key, truth in TRUTHS.items() if truth in meant and truths.count(truth) == 1
            ]
            if spellings:
                is_listed = f"({is_listed} OR {self._among_any_case(word, spellings)})"
        elif wholes and not isinstance(syntax, Untested):  # 2.0 is 2, unless it is known itself.
            as_float = self._among(
                syntax.without_last(word, "0"), [self.text(f"{item}.") for item in wholes]
            )
            if dotted := [item for item in known if re.fullmatch(r"-?\d+\.0*", item)]:
                as_float += f" AND NOT ({self._among(word, list(map(self.text, dotted)))})"
            is_listed = f"({is_listed} OR {as_float})"
        return is_listed, is_missing


def _column(attribute: Attribute, sql_type: str) -> Column:
    return Column(attribute.name, sql_type, pa.nulls(0))


def _refuse_confusable(words: Iterable[str], padding: str) -> None:
    if padding not in ("", WHITE_SPACE):
        raise Unreadable("its words have white space round them that TRIM may leave")
    seen: dict[str, str] = {}
    for word in words:
        if not re.fullmatch(r"[ -\[\]-~]+", word):
            raise Unreadable(
                f"its character set or collation may confuse {shown(word)} with another word"
            )
        # Collations may ignore case, punctuation, and zeros in front of a number.
        first = seen.setdefault(re.sub(r"(?<!\d)0+(?=\d)", "", word.lower()), word)
        if first != word:
            raise Unreadable(f"its collation may take {shown(first)} for {shown(word)}")


def dialect(name: str) -> Dialect:
    name = {"mariadb": "mysql", "postgresql": "postgres"}.get(name.lower(), name.lower())
    return Dialect(SYNTAXES[name]() if name in SYNTAXES else Untested(name))
