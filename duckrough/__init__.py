"""Rough-set attribute reduction inside DuckDB."""

from duckrough.database.python_commands import rebuild, refresh, track, untrack
from duckrough.database.python_models import apply, check, fit, forget, to_sql
from duckrough.database.registration import connect, register, unregister
from duckrough.errors import RoughError

__all__ = [
    "RoughError",
    "apply",
    "check",
    "connect",
    "fit",
    "forget",
    "rebuild",
    "refresh",
    "register",
    "to_sql",
    "track",
    "unregister",
    "untrack",
]
