"""A Python function as DuckDB calls it: on Arrow arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from duckrough.sql.arrow_forms import plain_value


class Udf(NamedTuple):
    run: Callable[..., Any]
    returns: pa.DataType
    has_effects: bool = True


def value_udf(answer: Callable[..., object], returns: pa.DataType, has_effects: bool) -> Udf:
    def run(*arguments: pa.ChunkedArray) -> pa.Array:
        rows = zip(*(map(plain_value, argument) for argument in arguments), strict=True)
        return pa.array([answer(*row) for row in rows], returns)

    return Udf(run, returns, has_effects)
