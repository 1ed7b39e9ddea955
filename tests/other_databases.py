"""Runs SQL on a relation's rows in each tested database, under its most awkward settings."""

import os
import sqlite3
from contextlib import closing

import duckdb
import pg8000.native
import pymysql
import pytest

from duckrough.sql.names import identifier

ERRORS = (duckdb.Error, sqlite3.Error, pg8000.native.DatabaseError, pymysql.MySQLError)
POSTGRES_TYPES = {
    "FLOAT": "REAL",
    "DOUBLE": "DOUBLE PRECISION",
    "TINYINT": "SMALLINT",
    "VARCHAR": "TEXT COLLATE pg_temp.loose",
}
MYSQL_TYPES = {"VARCHAR": "TEXT", "TIMESTAMP": "DATETIME(6)", "TIME": "TIME(6)", "UUID": "CHAR(36)"}


def socket_in(variable):
    return os.environ.get(variable) or pytest.skip("there is no server; use .ci/with-postgres")


def columns_of(relation, types):
    for name, kind in zip(relation.columns, map(str, relation.types), strict=True):
        kind = "VARCHAR" if kind.startswith("ENUM") else kind
        yield name, types.get(kind, kind)


def as_text(relation):
    return relation.select("COLUMNS(*)::VARCHAR").fetchall()


def duckdb_rows(relation, select):
    loose = ", ".join(
        f"{identifier(name)}{' COLLATE NOCASE' * (kind == 'VARCHAR')} AS {identifier(name)}"
        for name, kind in zip(relation.columns, map(str, relation.types), strict=True)
    )
    return relation.query("rows", f"SELECT {select} FROM (SELECT {loose} FROM rows)").fetchall()


def _sqlite_rows(columns, rows, select):
    with closing(sqlite3.connect(":memory:")) as other:
        other.execute(f"CREATE TABLE t ({', '.join(columns)})")
        other.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", rows)
        return other.execute(f"SELECT {select} FROM t ORDER BY rowid").fetchall()


def sqlite_rows(relation, select):
    """With dates as ISO text, and decimals as floats, as SQLite's users keep them."""

    def stored(cell, text, kind):
        if cell is None or not kind.startswith(("DECIMAL", "DATE", "TIME", "UUID")):
            return cell
        return float(cell) if kind.startswith("DECIMAL") else text

    kinds = list(map(str, relation.types))
    columns = [
        identifier(name) + " TEXT COLLATE NOCASE" * (kind == "VARCHAR")
        for name, kind in zip(relation.columns, kinds, strict=True)
    ]
    pairs = zip(relation.fetchall(), as_text(relation), strict=True)
    return _sqlite_rows(columns, [list(map(stored, *pair, kinds)) for pair in pairs], select)


def imported_rows(relation, select, affinity="TEXT"):
    """As SQLite's `.import` leaves them: text, with '' for NULL."""
    columns = [f"{identifier(name)} {affinity}" for name in relation.columns]
    rows = [[cell or "" for cell in row] for row in as_text(relation)]
    return _sqlite_rows(columns, rows, select)


def postgres_rows(relation, select):
    socket = socket_in("DUCKROUGH_POSTGRES")
    columns = (f"{identifier(name)} {kind}" for name, kind in columns_of(relation, POSTGRES_TYPES))
    lines = (
        ",".join("" if cell is None else identifier(cell) for cell in row) + "\n"
        for row in as_text(relation)
    )
    with pg8000.native.Connection("duckrough", database="postgres", unix_sock=socket) as other:
        other.run(
            f"""SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German';
            SET standard_conforming_strings = off;
            CREATE COLLATION pg_temp.loose
                (provider = icu, locale = 'tr-u-ks-level1', deterministic = false);
            CREATE TEMP TABLE t ({", ".join(columns)}, place SERIAL)"""
        )
        names = ", ".join(map(identifier, relation.columns))
        other.run(f"COPY t ({names}) FROM STDIN (FORMAT csv)", stream=lines)
        return other.run(f"SELECT {select} FROM t ORDER BY place")


def mysql_rows(relation, select):
    """It has no NaN and no infinity, so they are loaded as NULL."""
    socket, columns = socket_in("DUCKROUGH_MARIADB"), list(columns_of(relation, MYSQL_TYPES))

    def stored(cell, column):
        if column[1] == "BOOLEAN":
            return cell and cell == "true"
        is_finite = column[1] == "TEXT" or not (cell or "").lstrip("-").startswith(("inf", "nan"))
        return cell if is_finite else None

    names = ", ".join(f"`{name.replace('`', '``')}` {kind}" for name, kind in columns)
    rows = [[at, *map(stored, row, columns)] for at, row in enumerate(as_text(relation))]
    with pymysql.connect(unix_socket=socket, database="duckrough") as other:
        cursor = other.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE t (place INT, {names}) COLLATE utf8mb4_general_ci")
        cursor.executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
        cursor.execute("SET time_zone = '+09:00', sql_mode = 'NO_BACKSLASH_ESCAPES'")
        cursor.execute(f"SELECT {select} FROM t ORDER BY place")
        return cursor.fetchall()


ROWS = {
    "duckdb": duckdb_rows,
    "sqlite": sqlite_rows,
    "postgres": postgres_rows,
    "mysql": mysql_rows,
}


def values_in(dialect, relation, expression):
    return [value for (value,) in ROWS[dialect](relation, expression)]
