"""The query of a function that reads what is stored about a tracked table.

It depends on how the table is tracked, so the macro asks for its text each time that it is bound.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from duckrough.database.bridge.links import CLOSED, link_of
from duckrough.database.bridge.results import error_line
from duckrough.database.bridge.udf import row_udf
from duckrough.errors import RoughError
from duckrough.sql.inputs import Inputs
from duckrough.sql.names import TableName, identifier, literal, possible_tables
from duckrough.tracking.catalog import Catalog, Location, no_such_table, not_tracked
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.entry import FORMAT_VERSION
from duckrough.tracking.format1.reading import old_inputs, old_table
from duckrough.tracking.statements import STORE, Statements
from duckrough.tracking.triggers import trigger_prefix
from duckrough.tracking.visits import NO_HEAD


def reader_body(function: str) -> str:
    """The transaction's id also makes DuckDB bind a prepared statement anew."""
    where = "current_database(), current_setting('search_path'), current_transaction_id()"
    return f"FROM query(__rough_reader('{function}', source, __rough_database(), {where})['query'])"


def locate(name: object, token: int, catalog: str, path: str, transaction: int) -> Location:
    link, possible = link_of(token), possible_tables(name, catalog, path)
    uncommitted = link.uncommitted.get(transaction, {})
    cursor = link.cursor()
    if cursor is None:
        return _first(possible, link.last_seen | uncommitted, RoughError(CLOSED))
    with cursor:
        found = Catalog(cursor)
        location = found.locate(possible)
    if location is None:
        return _first(possible, uncommitted, not_tracked(name))
    table, _, entry = location
    if entry and entry.format_version == FORMAT_VERSION and not found.has_store(table.catalog):
        raise RoughError(NO_HEAD)
    link.last_seen[table.folded] = location
    return _first(possible, {table.folded: location} | uncommitted, not_tracked(name))


def _first(
    possible: list[TableName], known: Mapping[TableName, Location], error: RoughError
) -> Location:
    for table in possible:
        if table.folded in known:
            return known[table.folded]
    raise error


def _inputs(function: str, name: object, location: Location) -> Inputs:
    table, kind, entry = location
    if entry is None:
        raise not_tracked(name)
    is_old = entry.format_version < FORMAT_VERSION
    if function == "history":
        history = (
            old_table(table.catalog, "history")
            if is_old
            else identifier(table.catalog, STORE, "history")
        )
        entries = f"(SELECT list(entry) FROM {history} AS entry WHERE table_id = {entry.table_id})"
        return Inputs({"entries": entries})
    if is_old and kind is None:
        raise no_such_table(name)
    prefix = trigger_prefix(entry.table_id, entry.format_version)
    triggers = (
        f"(SELECT count(*) FROM duckdb_triggers() WHERE database_name = {literal(table.catalog)} "
        f"AND starts_with(trigger_name, '{prefix}'))"
    )
    if is_old:
        return old_inputs(table, entry) + Inputs({"triggers": triggers})
    statements = Statements(table, entry.table_id, ColumnPlan.from_json(entry.state_json))
    return statements.read(function, kind is not None) + Inputs({"triggers": triggers})


def _reader(function: str, name: object, *where: Any) -> dict[str, str]:
    try:
        inputs = _inputs(function, name, locate(name, *where))
    except Exception as error:  # The query must still bind, with the function's columns.
        inputs = Inputs({"refusal": literal(error_line(error))})
    return {"query": inputs.call(function)}


READER_UDFS = {
    "__rough_reader": row_udf(_reader, pa.struct({"query": pa.string()}), has_effects=False)
}
