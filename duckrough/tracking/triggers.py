"""The triggers of `immediate` mode."""

from duckrough.sql.names import TableName, identifier, literal
from duckrough.sql.templates import read_sql
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.entry import FORMAT_VERSION
from duckrough.tracking.statements import Statements

# From here up, row ids are those of rows that the running transaction has added.
FIRST_LOCAL_ROWID = 36028797018960000
# The transition tables of each event. One on INSERT would make DuckDB refuse upserts.
_EVENTS = {"insert": (), "update": ("old", "new"), "delete": ("old",)}
_STEPS = ("guard", "fold", "history", "head", "trim")
TRIGGER_COUNT = len(_EVENTS) * len(_STEPS)


def trigger_prefix(table_id: int, format_version: int = FORMAT_VERSION) -> str:
    return f"rough_v{format_version}_{table_id}_"


def trigger_definitions(table: TableName, table_id: int, plan: ColumnPlan) -> list[str]:
    """DuckDB fires triggers by name, and its manual says by age. Both give this order."""
    statements = Statements(table, table_id, plan, in_trigger=True)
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
        guard = read_sql("tracking/guard", last_rowid=highest, **statements.slots)
        bodies = [guard, *statements.fold("trigger", None, batch or {"new": inserted})]
        for number, (step, body) in enumerate(zip(_STEPS, bodies, strict=True), 1):
            name = identifier(f"{trigger_prefix(table_id)}{event}_{number}_{step}")
            timing = "BEFORE" if step == "guard" else "AFTER"
            tables = f"REFERENCING {referencing}" if step == "fold" and parts else ""
            definitions.append(
                f"CREATE TRIGGER {name} {timing} {event.upper()} ON {table.sql} {tables} "
                f"FOR EACH STATEMENT\n{body}"
            )
    return definitions
