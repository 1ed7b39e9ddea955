"""The UDFs of an exchange about a tracked table. Stored triggers call them by name."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.udf import UDFS, Udf, arrow_udf, by_receiver, udf
from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.edits import ROW_TYPES, no_ids
from duckrough.store.head import new_token
from duckrough.tracking.exchange import Exchange
from duckrough.tracking.exchanges import exchanges, open_exchange, outcome_of, outcomes
from duckrough.tracking.reduct.write import ReductWrite, tries_excerpt

_HEAD = pa.struct({"generation": pa.int64(), "summary": pa.string(), "problem": pa.string()})

udf("__rough_token", pa.int64())(lambda table_id: new_token())
udf("__rough_tries_excerpt", pa.bool_(), has_effects=False)(tries_excerpt)


@udf("__rough_open_exchange", pa.int64())
def _open(purpose: str, sent: dict[str, Any]) -> int:
    try:
        return exchanges.add(open_exchange(purpose, sent))
    except RoughError as error:  # The job raises it, as one clean line.
        return exchanges.add(error)


@udf("__rough_wants", pa.bool_())
def _wants(number: int, offer: str, threads: int, *awaited: object) -> bool:
    if not isinstance(exchange := exchanges.get(number), Exchange):
        return False
    with Workers(threads) as workers:
        return exchange.wants(offer, workers)


@arrow_udf("__rough_feed", pa.bool_())
def _feed(*arguments: pa.ChunkedArray) -> pa.Array:
    numbers, parts, rows = arguments
    for number, _, chunk in by_receiver(numbers, rows):
        if isinstance(exchange := exchanges.get(number), Exchange):
            exchange.feed(parts[0].as_py(), chunk)
    return pa.nulls(len(numbers), pa.bool_())


@udf("__rough_picked", pa.list_(pa.int64()))
def _picked(number: int, *awaited: object) -> Array:
    exchange = exchanges.get(number)
    return (
        exchange.picker.ids if isinstance(exchange, ReductWrite) and exchange.picker else no_ids()
    )


@udf("__rough_take", pa.list_(pa.int64()))
def _take(token: int, action: str, table: str) -> Array:
    outcome = outcomes.find(token)
    return no_ids() if outcome is None else outcome.take(action, table)


@udf("__rough_new_head", _HEAD)
def _new_head(token: int) -> dict[str, Any] | None:
    """There is no outcome if `DROP SCHEMA rough CASCADE` has taken the trigger that refreshes."""
    if (outcome := outcomes.find(token)) is None:
        return None
    outcome.added, outcome.removed = {}, {}  # They are stored by now, and may be large.
    return outcome.head.to_row()


def _added_rows(table: str, *arguments: pa.ChunkedArray) -> pa.Array:
    """Takes a refresh's token, and the positions of some rows that it adds to the table."""
    rows, places = outcome_of(arguments[0][0].as_py()).added[table], arguments[1].to_numpy()
    return rows.slice(places[0], len(places)) if (np.diff(places) == 1).all() else rows.take(places)


for _table, _row_type in ROW_TYPES.items():
    UDFS[f"__rough_added_{_table}"] = Udf(partial(_added_rows, _table), _row_type)
