"""Whether a command has found a change, for `--fail-on-change`."""

from duckdb import DuckDBPyConnection, DuckDBPyRelation

EXIT_STATUS = 3
COMMANDS = ("drift", "refresh")
# A selection has no full score, and only its test's verdict is a change.
_ALERTS = (
    "SELECT batch FROM rough_history($source) WHERE batch > $batch AND "
    "(action = 'drifted' OR (full_score IS NOT NULL AND len(added) + len(removed) > 0))"
)


def rows_and_change(
    connection: DuckDBPyConnection, command: str, source: str, query: str
) -> tuple[DuckDBPyRelation, bool]:
    if command == "refresh":
        latest = "SELECT coalesce(max(batch), 0) FROM rough_history(?)"
        ((batch,),) = connection.execute(latest, [source]).fetchall()
        changes, parameters = _ALERTS, {"source": source, "batch": batch}
    else:
        column = "problem" if command == "check" else "verdict"
        changes, parameters = f"FROM __rough_result WHERE {column} IS NOT NULL", {}
    connection.execute(f"CREATE TEMP TABLE __rough_result AS {query}")
    has_changed = bool(connection.execute(changes, parameters).fetchall())
    return connection.table("__rough_result"), has_changed
