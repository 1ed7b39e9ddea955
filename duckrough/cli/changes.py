"""Whether a command has found what a pipeline is to stop for, as a change or duplicates."""

from duckdb import DuckDBPyConnection, DuckDBPyRelation

EXIT_STATUS = 3
_CHANGE = "--fail-on-change", "a change is found"
# By command, the flag that asks for that status, and when it is given.
FLAGS = {
    "drift": _CHANGE,
    "refresh": _CHANGE,
    "keys": ("--fail-on-duplicates", "the first key has duplicates, or none is found"),
}
_FINDINGS = {
    "check": "problem IS NOT NULL",
    "drift": "verdict IS NOT NULL",
    "keys": "rowid = 0 AND duplicates IS DISTINCT FROM 0",
}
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
        changes, parameters = f"FROM __rough_result WHERE {_FINDINGS[command]}", {}
    connection.execute(f"CREATE TEMP TABLE __rough_result AS {query}")
    has_changed = bool(connection.execute(changes, parameters).fetchall())
    return connection.table("__rough_result"), has_changed
