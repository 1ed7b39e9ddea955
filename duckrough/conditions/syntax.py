"""The few functions and literals in which databases differ. All arguments and results are SQL."""

from itertools import groupby
from typing import ClassVar

from duckrough.conditions.values import has_long_digits, name_sql, text_sql
from duckrough.errors import RoughError, shown
from duckrough.sql.names import identifier, literal
from duckrough.table.cell_text import (
    GROUP_MARKS,
    SPACES,
    TRUTHS,
    USUAL_PADDING,
    Replacements,
    number_pattern,
)
from duckrough.table.columns import ZONED

_TIMESTAMPS = ("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")
_TOO_LONG = "its numbers have more digits than a float keeps"


class Unreadable(Exception):
    """Why a database cannot read a column as the model does."""


class Syntax:
    """Standard SQL, where the tested databases agree. The attributes are templates for `format`."""

    name = heading = ""
    moment_types: tuple[str, ...] = (*_TIMESTAMPS, "TIME")

    stop: str  # Raises an error that shows the {message} and the {cell}.
    matches: str  # That a {word} matches a regular {pattern}.
    fails = "({}) IS NOT TRUE"
    rtrim = "RTRIM({word}, '{character}')"
    to_double = "CAST({} AS DOUBLE)"
    to_whole = "CAST(FLOOR({}) AS BIGINT)"
    greatest = "GREATEST({})"
    unrounded = "{}"  # A cell that holds a whole number.
    quotient = "({} / {})"  # Of whole numbers, rounded down.
    seconds: str  # Of a moment, since 1970.
    parts: ClassVar[dict[str, str]]  # Of a moment, by the keys of `PART_NAMES`.
    since_1970: str  # The moment after so many {months} and {seconds}.

    def formula(self, template: str, inner: str) -> str:
        """`template` is DuckDB's SQL, with `:x` where `inner`, of this dialect, belongs."""
        import sqlglot  # It is slow to import.
        from sqlglot import exp

        tree = sqlglot.parse_one(f"SELECT {template.replace(':x', '__rough_x')}", "duckdb")
        for bound in tree.find_all(exp.Least, exp.Greatest):  # No argument is ever NULL.
            bound.set("ignore_nulls", False)
        return str(tree.expressions[0].sql(self.name)).replace("__rough_x", inner)

    def column(self, name: str) -> str:
        return identifier(name)

    def text(self, word: str) -> str:
        if "\0" in word:
            raise RoughError(f"{self.name} cannot hold the NUL in {shown(word)}; remove it")
        return self._text(word)

    def _text(self, word: str) -> str:
        return text_sql(word, "CHAR")

    def trimmed(self, cell: str, padding: str) -> str:
        """The result is compared byte for byte, whatever the column's collation."""
        raise NotImplementedError

    def replaced(self, word: str, steps: Replacements) -> str:
        for old, new in steps:
            word = f"replace({word}, {self.text(old)}, {self.text(new)})"
        return word

    def has_digit(self, cell: str) -> str:
        """Whether a cell has a digit, and is no spreadsheet's error such as #DIV/0!."""
        return self._matching(cell, "^[^#]*[0-9][^#]*$")

    def is_written_number(self, word: str, digits: str, mark: str | None) -> str:
        """`word` has lost its unit, and `digits` also its marks.

        Without a decimal `mark` either will do, unless the word reads both ways, as 1,500 does.
        """
        # A longer exponent might overflow, which each database treats in its own way.
        test = self._matching(word, number_pattern(mark or ".,", SPACES, exponent="[0-9]{1,2}"))
        reads_both_ways = self._matching(word, "^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}([^0-9.,]|$)")
        return test if mark else f"{test} AND NOT {reads_both_ways}"

    def _matching(self, word: str, pattern: str) -> str:
        return self.matches.format(word=word, pattern=self.text(pattern))

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        """A double, less the exact offset, and the test that it is finite, if it needs one."""
        raise NotImplementedError

    def is_truth(self, cell: str, truth: bool) -> str:
        return f"{cell} = {str(truth).upper()}"

    def moment(self, cell: str, sql_type: str) -> str:
        """A date or time, in UTC if it has a zone."""
        if sql_type not in self.moment_types:
            raise Unreadable(f"its type is {sql_type}")
        return cell


class DuckDB(Syntax):
    name = "duckdb"
    stop = "error({message} || {cell})"
    matches = "regexp_matches({word}::VARCHAR, {pattern})"
    to_double = "TRY_CAST({} AS DOUBLE)"
    quotient = "({} // {})"
    seconds = "epoch({})"
    parts: ClassVar = {"isodow": "isodow({})", "hour": "hour({})", "month": "month({})"}
    since_1970 = "TIMESTAMP '1970-01-01' + to_months(({months})::INTEGER) + to_seconds({seconds})"

    def formula(self, template: str, inner: str) -> str:
        return template.replace(":x", inner)

    def column(self, name: str) -> str:
        return name_sql(name)

    def text(self, word: str) -> str:
        return text_sql(word)

    def trimmed(self, cell: str, padding: str) -> str:
        others = "".join(f" || chr({ord(item)})" for item in padding if item not in " \t\n\r")
        # A later file's reader may take the column for numbers or booleans.
        return rf"trim({cell}::VARCHAR COLLATE C, e' \t\n\r'{others})"

    def replaced(self, word: str, steps: Replacements) -> str:
        """One `translate` does for a run of single characters, of which none becomes another."""
        for is_single, run in groupby(steps, lambda step: len(step[0]) == 1):
            pairs = sorted(run, key=lambda step: is_single and not step[1])
            if is_single and len(pairs) > 1:  # It deletes the last, which have no partner.
                old, new = map("".join, zip(*pairs, strict=True))
                word = f"translate({word}, {self.text(old)}, {self.text(new)})"
            else:
                word = super().replaced(word, pairs)
        return word

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        wide = "::HUGEINT" * sql_type.endswith("BIGINT")
        exact = f"({cell}{wide} - {offset})" if offset else cell
        # Of so many digits, only a cast through text gives the nearest double.
        cast = "" if sql_type == "DOUBLE" else "::VARCHAR" * has_long_digits(sql_type) + "::DOUBLE"
        return exact + cast, f"isfinite({cell})"

    def moment(self, cell: str, sql_type: str) -> str:
        return f"make_timestamp(epoch_us({cell}))" if sql_type == ZONED else cell


class SQLite(Syntax):
    """Its `.import` leaves all columns text, and a column of any type may hold '' or 'N/A'."""

    name = "sqlite"
    stop = "json_extract(0, {message} || {cell})"  # It has no error(), but shows a bad path.
    to_double = "CAST({} AS REAL)"
    to_whole = "CAST({} AS INTEGER)"
    greatest = "MAX({})"
    # Beside a number, text is read as one only if all of it is. A cast takes any prefix.
    is_number = "CAST({0} AS NUMERIC) = {0}"
    unrounded = f"CASE WHEN {is_number} THEN CAST({{0}} AS NUMERIC) END"
    # Its own functions round to milliseconds, so they get only the whole seconds.
    seconds = "((STRFTIME('%s', SUBSTR({0}, 1, 19)) * 1e6 + ROUND(SUBSTR({0}, 20) * 1e6)) / 1e6)"
    parts: ClassVar = {
        "isodow": "((STRFTIME('%w', SUBSTR({}, 1, 19)) + 6) % 7 + 1)",
        "hour": "(STRFTIME('%H', SUBSTR({}, 1, 19)) + 0)",
        "month": "(STRFTIME('%m', SUBSTR({}, 1, 19)) + 0)",
    }
    since_1970 = "DATETIME('1970-01-01', ({months}) || ' months', ({seconds}) || ' seconds')"
    is_iso_moment = (
        "DATE(SUBSTR({0}, 1, 10), '+0 days') = SUBSTR({0}, 1, 10) AND TIME({0}) IS NOT NULL "
        "AND SUBSTR({0}, 11) NOT GLOB '*[-+]*'"
    )

    def column(self, name: str) -> str:
        """It would take an unknown name in double quotes for text."""
        return _in_backticks(name)

    def trimmed(self, cell: str, padding: str = USUAL_PADDING) -> str:
        return f"TRIM({cell}, CHAR({', '.join(str(ord(item)) for item in padding)}))"

    def has_digit(self, cell: str) -> str:
        return f"{cell} GLOB '*[0-9]*' AND {cell} NOT LIKE '%#%'"

    def is_written_number(self, word: str, digits: str, mark: str | None) -> str:
        """It has no regular expressions, so this lists the ways to misplace a mark."""

        def is_misplaced(decimal: str) -> str:
            thousands, digit = "." if decimal == "," else ",", "[0-9]"
            group = f"{digit}[{thousands}{GROUP_MARKS}]{digit}"
            stray_marks = (f"{decimal}*[.,]", f"[^0-9]{thousands}", f"{thousands}[^0-9]")
            long_groups = (f"[^0-9]0{thousands}", digit * 3 + group, group + digit * 3)
            short_groups = (f"{group}[^0-9]", f"{group}{digit}[^0-9,]")
            wrong = (literal(f"*{item}*") for item in (*stray_marks, *long_groups, *short_groups))
            return "(" + " OR ".join(f"' ' || {word} || ' ' GLOB {item}" for item in wrong) + ")"

        if mark is None:
            is_clear = f"({word} NOT GLOB '*[.,]*' OR {is_misplaced('.')} <> {is_misplaced(',')})"
        else:
            is_clear = f"NOT {is_misplaced(mark)}"
        return f"{self.is_number.format(digits)} AND ABS({digits}) < 9e999 AND {is_clear}"

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        """An infinity becomes NaN in either sum, and SQLite makes that NULL."""
        if offset and not (sql_type.endswith("INT") and abs(offset) < 2**63):
            raise Unreadable(_TOO_LONG)
        if sql_type == "FLOAT":  # Veltkamp's splitting rounds a double to the 24 bits of a FLOAT.
            value = f"({cell} * 536870913.0 - ({cell} * 536870913.0 - {cell}))"
        else:
            value = f"({cell}{f' - {offset}' * bool(offset)} + 0.0 * {cell})"
        return value, self.is_number.format(cell)

    def is_truth(self, cell: str, truth: bool) -> str:
        spellings = ", ".join(literal(key) for key in TRUTHS if (TRUTHS[key] == "true") == truth)
        is_number = f"{cell} = CAST({int(truth)} AS NUMERIC)"
        return f"{is_number} OR LOWER({self.trimmed(cell)}) IN ({spellings})"

    def moment(self, cell: str, sql_type: str) -> str:
        word = self.trimmed(super().moment(cell, sql_type))
        word = f"SUBSTR({word}, 1, 10)" if sql_type == "DATE" else word
        return f"'2000-01-01 ' || NULLIF({word}, '')" if sql_type == "TIME" else word


class Postgres(Syntax):
    name = "postgres"
    moment_types = (*_TIMESTAMPS, "TIME", ZONED)
    stop = "CAST({message} || {cell} AS INTEGER)"  # It has no error(), but shows a bad number.
    matches = '(CAST({word} AS TEXT) COLLATE "C" ~ {pattern})'
    to_double = "CAST({} AS DOUBLE PRECISION)"
    seconds = to_double.format("EXTRACT(EPOCH FROM {})")
    parts: ClassVar = {part: f"CAST(EXTRACT({part} FROM {{}}) AS INTEGER)" for part in DuckDB.parts}
    since_1970 = (
        "TIMESTAMP '1970-01-01' "
        "+ MAKE_INTERVAL(months => CAST({months} AS INTEGER), secs => {seconds})"
    )

    def _text(self, word: str) -> str:
        """With escapes, it reads the same under any `standard_conforming_strings`."""
        if word.isprintable() and "\\" not in word:
            return literal(word)
        # Python's escapes are its own too, but for \x, which there is a byte and no character.
        escaped = (item.encode("unicode_escape").decode().replace(r"\x", r"\u00") for item in word)
        return "E" + literal("".join(escaped))

    def trimmed(self, cell: str, padding: str) -> str:
        return f'BTRIM(CAST({cell} AS TEXT) COLLATE "C", {self.text(padding)})'

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        exact = f"CAST({cell} AS NUMERIC) - {offset}" if offset else cell
        return self.to_double.format(exact), f"{cell} - {cell} = 0"  # Not so for NaN or infinity.

    def moment(self, cell: str, sql_type: str) -> str:
        moment = super().moment(cell, sql_type) + " AT TIME ZONE 'UTC'" * (sql_type == ZONED)
        return moment if sql_type == "TIME" else f"CASE WHEN ISFINITE({cell}) THEN {moment} END"


class MySQL(Syntax):
    """Also MariaDB's. Neither has NaN or an infinity."""

    name = "mysql"
    _binary = "CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin"
    # It has no error(), but shows the SQL of a sum that overflows.
    stop = f"~0 + LENGTH(CONCAT({{message}}, {_binary.format('{cell}')}))"
    matches = f"({_binary.format('{word}')} REGEXP {{pattern}})"
    rtrim = "TRIM(TRAILING '{character}' FROM {word})"
    to_whole = "CAST(FLOOR({}) AS SIGNED)"
    quotient = "({} DIV {})"
    seconds = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {}) / 1e6)"
    parts: ClassVar = {
        "isodow": "(WEEKDAY({}) + 1)",
        "hour": "HOUR({})",
        "month": "NULLIF(MONTH({}), 0)",
    }
    since_1970 = (
        "TIMESTAMP '1970-01-01 00:00:00' + INTERVAL ({months}) MONTH + INTERVAL ({seconds}) SECOND"
    )

    def column(self, name: str) -> str:
        return _in_backticks(name)

    def _text(self, word: str) -> str:
        """In hexadecimal, it reads the same with and without NO_BACKSLASH_ESCAPES."""
        if word.isprintable() and "\\" not in word:
            return "_utf8mb4" * (not word.isascii()) + literal(word)
        return f"_utf8mb4 x'{word.encode().hex()}'"

    def trimmed(self, cell: str, padding: str) -> str:
        ends = self.text(f"^[{padding}]+|[{padding}]+$")
        return f"REGEXP_REPLACE({self._binary.format(cell)}, {ends}, '')"

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        exact = f"CAST({cell} AS DECIMAL(65, 20)) - {offset}" if offset else cell
        return self.to_double.format(exact), ""


class Untested(Syntax):
    """Only what cannot differ: arithmetic, and comparisons of numbers and of plain words."""

    moment_types = ()
    fails = "CASE WHEN {} THEN 1 ELSE 0 END = 0"

    def __init__(self, name: str) -> None:
        from sqlglot import dialects, exp

        if name not in dialects.DIALECT_MODULE_NAMES:
            raise RoughError(
                f"there is no dialect {shown(name)}; give one of {', '.join(SYNTAXES)}, "
                "or another that sqlglot has, such as snowflake"
            )
        self.name, self.heading = name, f"/* duckrough is not tested on {name} */\n"
        self._nodes = exp

    def column(self, name: str) -> str:
        if "\\" in name:
            raise Unreadable("a backslash in its name may be an escape")
        return self._nodes.column(name, quoted=True).sql(self.name)

    def _text(self, word: str) -> str:
        return self._nodes.Literal.string(word).sql(self.name)

    def trimmed(self, cell: str, padding: str) -> str:
        return f"TRIM({cell})"

    def has_digit(self, cell: str) -> str:
        raise Unreadable("it holds numbers as text")

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        if offset:
            raise Unreadable(_TOO_LONG)
        return self.formula("CAST(:x AS DOUBLE)", cell), f"{cell} - {cell} = 0"

    def is_truth(self, cell: str, truth: bool) -> str:
        return self.formula(f":x = {truth}", cell)


SYNTAXES: dict[str, type[Syntax]] = {item.name: item for item in (DuckDB, SQLite, Postgres, MySQL)}


def _in_backticks(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
