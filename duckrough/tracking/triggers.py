"""The triggers of `immediate` mode."""

import re
from dataclasses import replace

from duckrough.sql.names import TableName, identifier, literal
from duckrough.sql.templates import read_sql
from duckrough.store.catalog import Catalog
from duckrough.store.edits import ROW_TYPES
from duckrough.store.entry import FORMAT_VERSION, Entry
from duckrough.store.tables import Store
from duckrough.tracking.statements import Statements

# From here up, row ids are those of rows that the running transaction has added.
FIRST_LOCAL_ROWID = 36028797018960000
# The transition tables of each event. INSERT has none, since DuckDB would then refuse upserts.
_EVENTS = {"insert": (), "update": ("old", "new"), "delete": ("old",)}
# The triggers between the guard and the one that stores the head. The first runs the refresh.
_STEPS = {
    "reduct": ("add_objects", "remove_objects", "remove_counts", "add_counts", "add_folds"),
    "select": ("add_pages", "remove_pages", "add_folds"),
}


def _prefix(table_id: int) -> str:
    return f"rough_v{FORMAT_VERSION}_{table_id}_"


def trigger_count(entry: Entry) -> int:
    return len(_EVENTS) * len(["guard", *_STEPS[entry.options.method], "head"])


def _our_triggers(store: Store, table: TableName) -> list[str]:
    """Of any format, and also any whose entry is gone."""
    names = Catalog(store.connection).triggers(table, "STATEMENT")
    return [name for name in names if re.fullmatch(r"rough_v\d+_\d+_\w+", name)]


def has_all_triggers(store: Store, table: TableName, entry: Entry) -> bool:
    prefix = _prefix(entry.table_id)
    present = [name for name in _our_triggers(store, table) if name.startswith(prefix)]
    return len(present) == trigger_count(entry)


def drop_triggers(store: Store, table: TableName) -> bool:
    """Tells whether there were any."""
    names = _our_triggers(store, table)
    for name in names:
        store.connection.execute(f"DROP TRIGGER {identifier(name)} ON {table.sql}")
    return bool(names)


def create_triggers(store: Store, statements: Statements) -> None:
    with store.as_current():
        for definition in _definitions(replace(statements, in_trigger=True)):
            store.connection.execute(definition)


def _definitions(statements: Statements) -> list[str]:
    """DuckDB fires triggers by name, and its manual says by age. Both give this order."""
    table, table_id = statements.table, statements.entry.table_id
    # `query_table` hides row ids. The cast lets a user's own column of that name bind too.
    rowid = "try_cast(rowid AS BIGINT)"
    query = f"SELECT *, {rowid} AS __rough_rowid FROM "
    local = f" WHERE {rowid} >= {FIRST_LOCAL_ROWID}"
    local_rows = f"query({literal(query)} || {statements.source} || {literal(local)})"
    last_rowid = f"SELECT last_rowid FROM __rough.heads WHERE table_id = {table_id}"
    inserted = (
        f"(SELECT * EXCLUDE (__rough_rowid) FROM {local_rows} WHERE __rough_rowid > ({last_rowid}))"
    )
    definitions = []
    for event, parts in _EVENTS.items():
        batch = {part: f"__rough_{part}" for part in parts}
        referencing = " ".join(f"{part.upper()} TABLE AS {name}" for part, name in batch.items())
        highest = "NULL" if parts else f"(SELECT coalesce(max(__rough_rowid), 0) FROM {local_rows})"
        guard = read_sql("tracking/steps/guard", last_rowid=highest, **statements.slots)
        bodies = {"guard": guard, **_storing(statements, batch or {"new": inserted})}
        for number, (step, body) in enumerate(bodies.items(), 1):
            name = identifier(f"{_prefix(table_id)}{event}_{number}_{step}")
            timing = "BEFORE" if number == 1 else "AFTER"
            tables = f"REFERENCING {referencing}" if number == 2 and parts else ""
            definitions.append(
                f"CREATE TRIGGER {name} {timing} {event.upper()} ON {table.sql} {tables} "
                f"FOR EACH STATEMENT\n{body}"
            )
    return definitions


def _storing(statements: Statements, batch: dict[str, str]) -> dict[str, str]:
    """The bodies that run a refresh and store its outcome, by step."""
    slots, bodies = statements.slots, {}
    tokens = statements.refresh("trigger", "head['token']", batch)
    for step in _STEPS[statements.entry.options.method]:
        action, table = step.split("_")
        names = {"table": table, "key": ROW_TYPES[table].names[0], "tokens": tokens}
        bodies[step] = read_sql(f"tracking/steps/{action}", **names, **slots)
        tokens = f"SELECT token FROM __rough.heads WHERE table_id = {slots['table_id']}"
    return bodies | {"head": read_sql("tracking/steps/head", **slots)}
