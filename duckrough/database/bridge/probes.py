"""How a UDF learns about its database when it has no cursor.

It writes a query that calls it again, with the answers to some questions as further arguments.
DuckDB works those out while it binds that query, in the caller's own session and transaction.
"""

from duckrough.sql.names import literal


def binds(query: str) -> str:
    """SQL that tells whether a query is valid, without running it."""
    return f"(json_serialize_plan({literal(query)}) ->> 'error' = 'false')"
