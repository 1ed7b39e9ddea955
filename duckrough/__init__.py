"""Rough-set attribute reduction inside DuckDB."""

from duckrough.database.registration import connect, register, unregister
from duckrough.database.tracking_api import rebuild, refresh, track, untrack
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
