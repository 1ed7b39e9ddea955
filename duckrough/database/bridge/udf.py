"""The Python functions that macros and triggers call, and what they share.

They belong to a database, but DuckDB keeps them alive only as long as the connection that
created them, and calling a freed one crashes the process. So each lives as long as this module.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.sql.arrow_forms import plain_array, plain_value
from duckrough.sql.names import literal

Declared = TypeVar("Declared", bound=Callable[..., Any])


class Udf(NamedTuple):
    run: Callable[..., Any]  # From Arrow arrays to one.
    returns: pa.DataType
    has_effects: bool = True  # Without any, DuckDB may call it while it binds a query.


UDFS: dict[str, Udf] = {}


def udf(
    name: str, returns: pa.DataType, has_effects: bool = True
) -> Callable[[Declared], Declared]:
    """Declare a UDF that is called for each row, with Python's values."""

    def declare(answer: Declared) -> Declared:
        def run(*arguments: pa.ChunkedArray) -> pa.Array:
            rows = zip(*(map(plain_value, argument) for argument in arguments), strict=True)
            return pa.array([answer(*row) for row in rows], returns)

        UDFS[name] = Udf(run, returns, has_effects)
        return answer

    return declare


def arrow_udf(name: str, returns: pa.DataType) -> Callable[[Declared], Declared]:
    """Declare a UDF that is called for many rows at once, with Arrow arrays."""

    def declare(run: Declared) -> Declared:
        UDFS[name] = Udf(run, returns)
        return run

    return declare


def by_receiver(
    numbers: pa.ChunkedArray, sent: pa.ChunkedArray
) -> Iterator[tuple[int, Array, pa.StructArray]]:
    """Each number, the places that have it, and their rows. Only a lateral join sends several."""
    receivers, (cells,) = numbers.to_numpy(), sent.chunks
    if (receivers == receivers[0]).all():
        yield int(receivers[0]), np.arange(len(cells)), cells
        return
    for number in dict.fromkeys(receivers.tolist()):
        places = np.flatnonzero(receivers == number)
        yield number, places, plain_array(cells).take(places)


def binds(query: str) -> str:
    """SQL that tells whether a query is valid, without running it.

    So a UDF with no cursor learns about its database: it writes a query that calls it again with
    such answers, which DuckDB works out in the caller's own session and transaction.
    """
    return f"(json_serialize_plan({literal(query)}) ->> 'error' = 'false')"
