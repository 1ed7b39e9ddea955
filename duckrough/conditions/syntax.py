"""The few functions and literals in which databases differ. All arguments and results are SQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from duckrough.conditions.values import name_sql, text_sql
from duckrough.errors import RoughError, shown
from duckrough.sql.names import identifier, literal
from duckrough.table.cell_text import TRUTHS, USUAL_PADDING, Replacements, digits_pattern
from duckrough.table.columns import ZONED
from duckrough.table.unit_text import GROUP_MARKS

_TIMESTAMPS = ("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")


class Unreadable(Exception):
    """Why a database cannot read a column as the model does."""


class Syntax:
    """Standard SQL, where the tested databases agree. Each overrides the rest."""

    name = heading = ""
    _double = "DOUBLE"
    _moments: tuple[str, ...] = (*_TIMESTAMPS, "TIME")

    @contextmanager
    def reading(self, column: str) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            raise RoughError(
                f"{self.name} cannot read the column {shown(column)} as the model does, "
                f"since {error}; convert it in a view and learn from that, "
                "or leave it out with exclude := [...]"
            ) from None

    def need_duckdb(self, cause: str) -> None:
        if self.name != "duckdb":
            raise Unreadable(cause)

    def formula(self, template: str, inner: str) -> str:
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

    def fails(self, test: str) -> str:
        """That the test is false or NULL."""
        return f"({test}) IS NOT TRUE"

    def stop(self, message: str, cell: str) -> str:
        """Raises an error that shows the message and the cell."""
        raise NotImplementedError

    def trimmed(self, cell: str, padding: str) -> str:
        """The result is compared byte for byte, whatever the column's collation."""
        raise NotImplementedError

    def replaced(self, word: str, steps: Replacements) -> str:
        for old, new in steps:
            word = f"replace({word}, {self.text(old)}, {self.text(new)})"
        return word

    def without_last(self, word: str, character: str) -> str:
        return f"RTRIM({word}, '{character}')"

    def matches(self, word: str, pattern: str) -> str:
        raise NotImplementedError

    def has_digit(self, cell: str) -> str:
        """Whether a cell has a digit, and is no spreadsheet's error such as #DIV/0!."""
        return self.matches(cell, "^[^#]*[0-9][^#]*$")

    def is_written_number(self, word: str, digits: str, mark: str | None) -> str:
        """`word` has lost its unit, and `digits` its marks too. Some words show their mark."""
        forms = "|".join(map(digits_pattern, mark or ".,"))
        number, space = f"({forms})([eE][-+]?[0-9]{{1,2}})?", "[ \u00a0\u202f]*"
        signed = f"[-+−]?{space}{number}|[(]{space}{number}{space}[)]|{number}{space}[-−]"
        test = self.matches(word, f"^{space}({signed}){space}$")
        if mark is None:
            test += (
                f" AND NOT {self.matches(word, '^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}([^0-9.,]|$)')}"
            )
        return test

    def parsed(self, digits: str) -> str:
        return f"CAST({digits} AS {self._double})"

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        """A double, and the test that it is finite, if it needs one."""
        raise NotImplementedError

    def exact(self, cell: str) -> str:
        """A whole number, not rounded."""
        return cell

    def is_truth(self, cell: str, truth: bool) -> str:
        return f"{cell} = {str(truth).upper()}"

    def whole(self, number: str) -> str:
        return f"CAST(FLOOR({number}) AS BIGINT)"

    def quotient(self, whole: str, divisor: int) -> str:
        return f"({whole} / {divisor})"

    def moment(self, cell: str, sql_type: str) -> str:
        """Without a zone."""
        if sql_type not in self._moments:
            raise Unreadable(f"its type is {sql_type}")
        return cell

    def seconds(self, moment: str, sql_type: str) -> str:
        """Since 1970."""
        if sql_type == "TIME":
            raise Unreadable("its type is TIME")
        return self._seconds(moment)

    def _seconds(self, moment: str) -> str:
        raise NotImplementedError

    def part(self, part: str, moment: str) -> str:
        raise NotImplementedError

    def since_1970(self, months: str, seconds: str) -> str:
        raise NotImplementedError

    # Only SQLite lets a column of any type hold text.

    def stray_text(self, cell: str) -> str:
        return ""

    def is_plain_number(self, cell: str) -> str:
        return ""

    def is_iso_moment(self, cell: str, sql_type: str) -> str:
        return ""


class DuckDB(Syntax):
    name = "duckdb"

    def formula(self, template: str, inner: str) -> str:
        return template.replace(":x", inner)

    def column(self, name: str) -> str:
        return name_sql(name)

    def text(self, word: str) -> str:
        return text_sql(word)

    def stop(self, message: str, cell: str) -> str:
        return f"error({message} || {cell})"

    def trimmed(self, cell: str, padding: str) -> str:
        usual = r"e' \t\n\r'" if len(padding) > 1 else "' '"
        others = "".join(f" || chr({ord(item)})" for item in padding if item not in " \t\n\r")
        # A later file's reader may take the column for numbers or booleans.
        return f"trim({cell}::VARCHAR COLLATE C, {usual}{others})"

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

    def matches(self, word: str, pattern: str) -> str:
        return f"regexp_matches({word}::VARCHAR, {self.text(pattern)})"

    def parsed(self, digits: str) -> str:
        return f"TRY_CAST({digits} AS DOUBLE)"

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        wide = "::HUGEINT" * sql_type.endswith("BIGINT")
        exact = f"({cell}{wide} - {offset})" if offset else cell
        # Of so many digits, only a cast through text gives the nearest double.
        is_long = re.match(r"U?HUGEINT|BIGNUM|DECIMAL\((1[6-9]|[23]\d)", sql_type)
        cast = "" if sql_type == "DOUBLE" else "::VARCHAR" * bool(is_long) + "::DOUBLE"
        return exact + cast, f"isfinite({cell})"

    def quotient(self, whole: str, divisor: int) -> str:
        return f"({whole} // {divisor})"

    def moment(self, cell: str, sql_type: str) -> str:
        return f"make_timestamp(epoch_us({cell}))" if sql_type == ZONED else cell

    def seconds(self, moment: str, sql_type: str) -> str:
        return f"epoch({moment})"

    def part(self, part: str, moment: str) -> str:
        return f"{part}({moment})::DOUBLE"

    def since_1970(self, months: str, seconds: str) -> str:
        return f"TIMESTAMP '1970-01-01' + to_months(({months})::INTEGER) + to_seconds({seconds})"


class SQLite(Syntax):
    """Its `.import` leaves all columns text, and a column of numbers may hold '' or 'N/A'."""

    name, _double = "sqlite", "REAL"

    def column(self, name: str) -> str:
        """It would take an unknown name in double quotes for text."""
        return _in_backticks(name)

    def stop(self, message: str, cell: str) -> str:
        return f"json_extract(0, {message} || {cell})"  # It has no error(), but shows a bad path.

    def trimmed(self, cell: str, padding: str) -> str:
        return f"TRIM({cell}, CHAR({', '.join(str(ord(item)) for item in padding)}))"

    def has_digit(self, cell: str) -> str:
        return f"{cell} GLOB '*[0-9]*' AND {cell} NOT LIKE '%#%'"

    def is_written_number(self, word: str, digits: str, mark: str | None) -> str:
        """It has no regular expressions, so this lists the ways to misplace a mark."""

        def is_misplaced(mark: str) -> str:
            comma, digit = "." if mark == "," else ",", "[0-9]"
            group = f"{digit}[{comma}{GROUP_MARKS}]{digit}"
            wrong = [f"{mark}*[.,]", f"[^0-9]{comma}", f"{comma}[^0-9]", f"[^0-9]0{comma}"]
            wrong += [
                digit * 3 + group,
                f"{group}[^0-9]",
                f"{group}{digit}[^0-9,]",
                group + digit * 3,
            ]
            tests = (f"' ' || {word} || ' ' GLOB {literal(f'*{item}*')}" for item in wrong)
            return f"({' OR '.join(tests)})"

        if mark is None:
            is_clear = f"({word} NOT GLOB '*[.,]*' OR {is_misplaced('.')} <> {is_misplaced(',')})"
        else:
            is_clear = f"NOT {is_misplaced(mark)}"
        return f"{self.is_plain_number(digits)} AND ABS({digits}) < 9e999 AND {is_clear}"

    def is_plain_number(self, cell: str) -> str:
        """Beside a number, text is read as one only if all of it is. A cast takes any prefix."""
        return f"CAST({cell} AS NUMERIC) = {cell}"

    def stray_text(self, cell: str) -> str:
        return self.trimmed(cell, USUAL_PADDING)

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        """An infinity becomes NaN in either sum, and SQLite makes that NULL."""
        if offset and not (sql_type.endswith("INT") and abs(offset) < 2**63):
            raise Unreadable("its numbers have more digits than a float keeps")
        if sql_type == "FLOAT":  # Veltkamp's splitting rounds a double to the 24 bits of a FLOAT.
            value = f"({cell} * 536870913.0 - ({cell} * 536870913.0 - {cell}))"
        else:
            value = f"({cell}{f' - {offset}' * bool(offset)} + 0.0 * {cell})"
        return value, self.is_plain_number(cell)

    def exact(self, cell: str) -> str:
        return f"CASE WHEN {self.is_plain_number(cell)} THEN CAST({cell} AS NUMERIC) END"

    def is_truth(self, cell: str, truth: bool) -> str:
        spellings = ", ".join(literal(key) for key in TRUTHS if (TRUTHS[key] == "true") == truth)
        is_number = f"{cell} = CAST({int(truth)} AS NUMERIC)"
        return f"{is_number} OR LOWER({self.stray_text(cell)}) IN ({spellings})"

    def whole(self, number: str) -> str:
        return f"CAST({number} AS INTEGER)"

    def moment(self, cell: str, sql_type: str) -> str:
        word = self.stray_text(super().moment(cell, sql_type))
        word = f"SUBSTR({word}, 1, 10)" if sql_type == "DATE" else word
        return f"'2000-01-01 ' || NULLIF({word}, '')" if sql_type == "TIME" else word

    def is_iso_moment(self, cell: str, sql_type: str) -> str:
        moment = self.moment(cell, sql_type)
        is_day = f"DATE(SUBSTR({moment}, 1, 10), '+0 days') = SUBSTR({moment}, 1, 10)"
        return f"{is_day} AND TIME({moment}) IS NOT NULL AND SUBSTR({moment}, 11) NOT GLOB '*[-+]*'"

    def _seconds(self, moment: str) -> str:
        """Its own functions round to milliseconds."""
        micros = (
            f"STRFTIME('%s', SUBSTR({moment}, 1, 19)) * 1e6 + ROUND(SUBSTR({moment}, 20) * 1e6)"
        )
        return f"(({micros}) / 1e6)"

    def part(self, part: str, moment: str) -> str:
        letter = {"isodow": "w", "hour": "H", "month": "m"}[part]
        field = f"STRFTIME('%{letter}', SUBSTR({moment}, 1, 19))"
        return f"(({field} + 6) % 7 + 1.0)" if part == "isodow" else f"({field} + 0.0)"

    def since_1970(self, months: str, seconds: str) -> str:
        return f"DATETIME('1970-01-01', ({months}) || ' months', ({seconds}) || ' seconds')"


class Postgres(Syntax):
    name, _double, _moments = "postgres", "DOUBLE PRECISION", (*_TIMESTAMPS, "TIME", ZONED)

    def _text(self, word: str) -> str:
        """With escapes, it reads the same under any `standard_conforming_strings`."""
        if word.isprintable() and "\\" not in word:
            return literal(word)
        escaped = (item if item.isprintable() and item != "\\" else _escape(item) for item in word)
        return "E" + literal("".join(escaped))

    def stop(self, message: str, cell: str) -> str:
        return f"CAST({message} || {cell} AS INTEGER)"

    def trimmed(self, cell: str, padding: str) -> str:
        return f'BTRIM(CAST({cell} AS TEXT) COLLATE "C", {self.text(padding)})'

    def matches(self, word: str, pattern: str) -> str:
        return f'(CAST({word} AS TEXT) COLLATE "C" ~ {self.text(pattern)})'

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        exact = f"CAST({cell} AS NUMERIC) - {offset}" if offset else cell
        return self.parsed(exact), f"{cell} - {cell} = 0"  # Not so for NaN and the infinities.

    def moment(self, cell: str, sql_type: str) -> str:
        moment = super().moment(cell, sql_type) + " AT TIME ZONE 'UTC'" * (sql_type == ZONED)
        return moment if sql_type == "TIME" else f"CASE WHEN ISFINITE({cell}) THEN {moment} END"

    def _seconds(self, moment: str) -> str:
        return self.part("epoch", moment)

    def part(self, part: str, moment: str) -> str:
        return self.parsed(f"EXTRACT({part.upper()} FROM {moment})")

    def since_1970(self, months: str, seconds: str) -> str:
        length = f"MAKE_INTERVAL(months => CAST({months} AS INTEGER), secs => {seconds})"
        return f"TIMESTAMP '1970-01-01' + {length}"


class MySQL(Syntax):
    """Also MariaDB's. Neither has NaN or an infinity."""

    name = "mysql"

    def column(self, name: str) -> str:
        return _in_backticks(name)

    def _text(self, word: str) -> str:
        """In hexadecimal, it reads the same with and without NO_BACKSLASH_ESCAPES."""
        if word.isprintable() and "\\" not in word:
            return "_utf8mb4" * (not word.isascii()) + literal(word)
        return f"_utf8mb4 x'{word.encode().hex()}'"

    def stop(self, message: str, cell: str) -> str:
        """It has no error(), but shows the SQL of a sum that overflows."""
        return f"~0 + LENGTH(CONCAT({message}, {self._binary(cell)}))"

    def _binary(self, cell: str) -> str:
        return f"CONVERT({cell} USING utf8mb4) COLLATE utf8mb4_bin"

    def trimmed(self, cell: str, padding: str) -> str:
        ends = self.text(f"^[{padding}]+|[{padding}]+$")
        return f"REGEXP_REPLACE({self._binary(cell)}, {ends}, '')"

    def without_last(self, word: str, character: str) -> str:
        return f"TRIM(TRAILING '{character}' FROM {word})"

    def matches(self, word: str, pattern: str) -> str:
        return f"({self._binary(word)} REGEXP {self.text(pattern)})"

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        return self.parsed(f"CAST({cell} AS DECIMAL(65, 20)) - {offset}" if offset else cell), ""

    def whole(self, number: str) -> str:
        return f"CAST(FLOOR({number}) AS SIGNED)"

    def quotient(self, whole: str, divisor: int) -> str:
        return f"({whole} DIV {divisor})"

    def _seconds(self, moment: str) -> str:
        return f"(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {moment}) / 1e6)"

    def part(self, part: str, moment: str) -> str:
        found = {"isodow": "WEEKDAY({}) + 1", "hour": "HOUR({})", "month": "NULLIF(MONTH({}), 0)"}
        return self.parsed(found[part].format(moment))

    def since_1970(self, months: str, seconds: str) -> str:
        start = "TIMESTAMP '1970-01-01 00:00:00'"
        return f"{start} + INTERVAL ({months}) MONTH + INTERVAL ({seconds}) SECOND"


class Untested(Syntax):
    """Only what cannot differ: arithmetic, and comparisons of numbers and of plain words."""

    _moments = ()

    def __init__(self, name: str) -> None:
        from sqlglot.dialects import DIALECT_MODULE_NAMES

        if name not in DIALECT_MODULE_NAMES:
            raise RoughError(
                f"there is no dialect {shown(name)}; give one of {', '.join(SYNTAXES)}, "
                "or another that sqlglot has, such as snowflake"
            )
        self.name, self.heading = name, f"/* duckrough is not tested on {name} */\n"

    def column(self, name: str) -> str:
        from sqlglot import exp

        if "\\" in name:
            raise Unreadable("a backslash in its name may be an escape")
        return exp.column(name, quoted=True).sql(self.name)

    def _text(self, word: str) -> str:
        from sqlglot import exp

        return exp.Literal.string(word).sql(self.name)

    def fails(self, test: str) -> str:
        return f"CASE WHEN {test} THEN 1 ELSE 0 END = 0"

    def trimmed(self, cell: str, padding: str) -> str:
        return f"TRIM({cell})"

    def has_digit(self, cell: str) -> str:
        raise Unreadable("it holds numbers as text")

    def number(self, cell: str, sql_type: str, offset: int) -> tuple[str, str]:
        if offset:
            raise Unreadable("its numbers have more digits than a float keeps")
        return self.formula("CAST(:x AS DOUBLE)", cell), f"{cell} - {cell} = 0"

    def is_truth(self, cell: str, truth: bool) -> str:
        return self.formula(f":x = {truth}", cell)

    def whole(self, number: str) -> str:
        raise Unreadable("its numbers are times")


SYNTAXES: dict[str, type[Syntax]] = {item.name: item for item in (DuckDB, SQLite, Postgres, MySQL)}


def _in_backticks(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _escape(character: str) -> str:
    named = {"\t": r"\t", "\n": r"\n", "\r": r"\r", "\\": r"\\"}
    code = ord(character)
    return named.get(character, f"\\u{code:04x}" if code < 2**16 else f"\\U{code:08x}")
