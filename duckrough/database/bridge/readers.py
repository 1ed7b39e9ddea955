"""The query of a function that reads what is stored about a tracked table.

It depends on how the table is tracked, so the macro asks for its text each time that it is bound.
Where no cursor can look that up, the query finds it out as it runs.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.links import Token, link_of
from duckrough.database.bridge.results import error_line
from duckrough.database.bridge.udf import arrow_udf, binds, udf
from duckrough.errors import RoughError, by_command, shown
from duckrough.sql.inputs import Inputs
from duckrough.sql.names import TableName, identifier, literal, possible_tables
from duckrough.sql.templates import read_sql
from duckrough.store.catalog import TRIGGERS, Catalog, Location, not_tracked, ours
from duckrough.store.entry import ENTRIES, FORMAT_VERSION, OLDEST_READABLE, STORE
from duckrough.store.head import Damaged
from duckrough.store.tables import has_store
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.late_reading import TABLE_ID, LateStatements, digests
from duckrough.tracking.statements import Statements


def reader_body(function: str) -> str:
    """The transaction's id also makes DuckDB bind a prepared statement anew."""
    where = "current_database(), current_setting('search_path'), current_transaction_id()"
    return f"FROM query(__rough_reader('{function}', source, __rough_database(), {where})['query'])"


def _locate(
    name: object,
    possible: list[TableName],
    cursor: DuckDBPyConnection,
    uncommitted: Mapping[TableName, Location],
) -> Location:
    with cursor:
        found = Catalog(cursor)
        location = found.locate(possible)
    known = {}
    if location is not None:
        table, _, entry = location
        if (
            entry
            and entry.format_version >= OLDEST_READABLE
            and not has_store(found, table.catalog)
        ):
            raise Damaged
        known[table.lowered] = location
    known |= uncommitted
    for table in possible:
        if table.lowered in known:
            return known[table.lowered]
    raise not_tracked(name)


def _inputs(function: str, statements: Statements, exists: bool) -> Inputs:
    catalog, table_id = statements.table.catalog, statements.slots["table_id"]
    if function == "history":
        history = identifier(catalog, STORE, "folds")
        entries = f"(SELECT list(entry) FROM {history} AS entry WHERE table_id = {table_id})"
        return Inputs({"entries": entries})
    triggers = (
        f"(SELECT count(*) FROM {TRIGGERS} WHERE database_name = {literal(catalog)} "
        f"AND regexp_matches(trigger_name, format('^rough_v[0-9]+_{{}}_', {table_id})))"
    )
    return statements.read(function, exists) + Inputs({"triggers": triggers})


def _located_inputs(function: str, name: object, location: Location) -> Inputs:
    table, kind, entry = location
    if entry is None:
        raise not_tracked(name)
    entry.refuse_older_than(OLDEST_READABLE)
    statements = Statements(table, entry, ColumnPlan.from_json(entry.state_json))
    return _inputs(function, statements, kind is not None)


def _probes(possible: list[TableName]) -> str:
    """For each table: whether it exists, and whether its database has entries and a store."""
    probes = []
    for table in possible:
        names = table, ours(table.catalog, *ENTRIES), ours(table.catalog, STORE, "folds")
        probes.append(f"[{', '.join(binds(f'SELECT 1 FROM {name.sql}') for name in names)}]")
    return f"[{', '.join(probes)}]"


def _probed_inputs(
    function: str, name: str, possible: list[TableName], probed: list[list[bool]]
) -> Inputs:
    # The first that exists, or else the first whose database may still track it.
    table, (exists, has_entries, is_stored) = max(
        zip(possible, probed, strict=True), key=lambda pair: (pair[1][0], pair[1][1] > pair[1][0])
    )
    untracked = f"nothing is stored about {shown(name)}; to track it, {by_command('track', name)}"
    older = f"the tracking data has an older format or is damaged; {by_command('refresh', name)}"
    if not (has_entries and is_stored):
        raise RoughError(older if has_entries else untracked)
    entry = read_sql(
        "tracking/entry",
        entries=ours(table.catalog, *ENTRIES).sql,
        key=literal(table.key),
        oldest=str(OLDEST_READABLE),
        version=str(FORMAT_VERSION),
        untracked=literal(untracked),
        older=literal(older),
        newer=literal("the tracking data has a newer format; upgrade duckrough"),
    )
    # As a field it is looked up, and so refused, whatever the store holds.
    return Inputs({"table_id": TABLE_ID}, definitions=entry) + _inputs(
        function, LateStatements.of(table), exists
    )


def _query(
    function: str,
    name: str,
    token: Token,
    catalog: str,
    path: str,
    transaction: int,
    probed: list[list[bool]] | None = None,
) -> str:
    link = link_of(token)
    possible = [item for item in possible_tables(name, catalog, path) if item.catalog != "temp"]
    if probed is not None:
        return _probed_inputs(function, name, possible, probed).call(function)
    if cursor := link.cursor():
        location = _locate(name, possible, cursor, link.uncommitted.get(transaction, {}))
        return _located_inputs(function, name, location).call(function)
    where = f"{literal(catalog)}, {literal(path)}, 0"
    again = f"'{function}', {literal(name)}, __rough_database(), {where}"
    return f"FROM query(__rough_reader({again}, {_probes(possible)})['query'])"


@udf("__rough_reader", pa.struct({"query": pa.string()}), has_effects=False)
def _reader(function: str, *arguments: Any) -> dict[str, str]:
    try:
        return {"query": _query(function, *arguments)}
    except Exception as error:  # The query must still bind, with the function's columns.
        return {"query": Inputs({"refusal": literal(error_line(error))}).call(function)}


@arrow_udf("__rough_digest", pa.uint64())
def _digests(*arguments: pa.ChunkedArray) -> pa.ChunkedArray:
    (cells,), (texts,) = arguments[1].chunks, arguments[2].chunks
    return digests(ColumnPlan.from_json(arguments[0][0].as_py()), cells, texts)


@udf("__rough_plan_version", pa.string(), has_effects=False)
def _plan_version(plan: str | None) -> str:
    return ColumnPlan.from_json(plan).version
