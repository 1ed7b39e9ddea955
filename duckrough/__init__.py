"""Rough-set attribute reduction inside DuckDB."""

from duckrough.database.python_commands import rebuild, refresh, track, untrack
from duckrough.database.registration import connect, register, unregister
from duckrough.errors import RoughError

__all__ = [
    "RoughError",
    "connect",
    "rebuild",
    "refresh",
    "register",
    "track",
    "unregister",
    "untrack",
]
