"""The UDFs of an exchange about a tracked table. Stored triggers call them by name."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.udf import UDFS, Udf, udf
from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.sql.arrow_forms import plain_array, plain_value
from duckrough.store.edits import no_ids
from duckrough.store.head import new_token
from duckrough.store.history import ANSWER_COLUMNS, HISTORY_COLUMNS
from duckrough.store.objects import COUNT, OBJECT
from duckrough.tracking.exchange import Exchange
from duckrough.tracking.exchanges import exchanges, open_exchange, outcome_of, outcomes
from duckrough.tracking.reduct.triggered import TriggeredWrite, tries_excerpt

_OPENED = pa.struct({"id": pa.int64(), "wants_state": pa.bool_(), "wants_batch": pa.bool_()})
_HEAD = pa.struct({"generation": pa.int64(), "summary": pa.string(), "problem": pa.string()})
_HISTORY = pa.struct([*HISTORY_COLUMNS, *ANSWER_COLUMNS])
_NUMBERS = pa.list_(pa.int64())

Asked = TypeVar("Asked", bound=Exchange)


def _token(*arguments: pa.ChunkedArray) -> pa.Array:
    return pa.repeat(new_token(), len(arguments[0]))


def _open(*arguments: pa.ChunkedArray) -> pa.Array:
    opened = []
    for purpose, sent in zip(*arguments, strict=True):
        try:
            exchange = open_exchange(purpose.as_py(), plain_value(sent))
        except RoughError as error:  # The job raises it, as one clean line.
            opened.append((exchanges.add(error), False, False))
        else:
            wants = (exchange.wants_state, exchange.wants_batch) if exchange else (False, False)
            opened.append((exchanges.add(exchange), *wants))
    return pa.array(opened, _OPENED)


def _feed(*arguments: pa.ChunkedArray) -> pa.Array:
    numbers, part, (chunk,) = arguments[0].to_numpy(), arguments[1][0].as_py(), arguments[2].chunks
    is_for_one = (numbers == numbers[0]).all()  # A lateral join may feed several at once.
    for number in numbers[:1] if is_for_one else np.unique(numbers):
        exchange = exchanges.get(int(number))
        if isinstance(exchange, Exchange):
            own = chunk if is_for_one else plain_array(chunk).filter(numbers == number)
            exchange.feed(part, own)
    return pa.nulls(len(numbers), pa.bool_())


def _asking(kind: type[Asked], question: Callable[[Asked, Workers], bool]) -> Udf:
    """An exchange of another kind, or none, wants nothing."""

    def ask(*arguments: pa.ChunkedArray) -> pa.Array:
        found = map(exchanges.get, arguments[0].to_pylist())
        with Workers(arguments[1][0].as_py()) as workers:
            return pa.array([isinstance(one, kind) and question(one, workers) for one in found])

    return Udf(ask, pa.bool_())


def _picked(*arguments: pa.ChunkedArray) -> pa.Array:
    found = map(exchanges.get, arguments[0].to_pylist())
    return _lists(
        [one.picked_ids() if isinstance(one, TriggeredWrite) else no_ids() for one in found]
    )


def _lists(lists: list[Array]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, np.concatenate(lists))


def _new_rows(part: str, *arguments: pa.ChunkedArray) -> pa.Array:
    """Of a refresh's `pages`, `objects` or `counts`, by position."""
    rows, places = getattr(outcome_of(arguments[0][0].as_py()).edits, part), arguments[1].to_numpy()
    return rows.slice(places[0], len(places)) if (np.diff(places) == 1).all() else rows.take(places)


def _take(*arguments: pa.ChunkedArray) -> pa.Array:
    """The ids that are `deleted` or `uncounted`, or the positions of the new `counts`."""
    part, lists = arguments[1][0].as_py(), []
    for outcome in map(outcomes.find, arguments[0].to_pylist()):
        numbers = no_ids()
        if outcome and outcome.edits and outcome.take(part):
            own = getattr(outcome.edits, part)
            numbers = np.arange(len(own)) if part == "counts" else own
        lists.append(numbers)
    return _lists(lists)


def _history_row(*arguments: pa.ChunkedArray) -> pa.Array:
    found = map(outcomes.find, arguments[0].to_pylist())
    return pa.array(
        [own.history if own and own.take("history") else None for own in found], _HISTORY
    )


def _new_head(*arguments: pa.ChunkedArray) -> pa.Array:
    """There is no outcome if `DROP SCHEMA rough CASCADE` has taken the trigger that refreshes."""
    found = list(map(outcomes.find, arguments[0].to_pylist()))
    for outcome in filter(None, found):
        outcome.edits = None  # They are stored by now, and may be large.
    return pa.array([outcome and outcome.head.to_row() for outcome in found], _HEAD)


udf("__rough_tries_excerpt", pa.bool_(), has_effects=False)(tries_excerpt)
UDFS |= {
    "__rough_token": Udf(_token, pa.int64()),
    "__rough_open_exchange": Udf(_open, _OPENED),
    "__rough_feed": Udf(_feed, pa.bool_()),
    "__rough_wants_excerpt": _asking(TriggeredWrite, TriggeredWrite.wants_excerpt),
    "__rough_picked": Udf(_picked, _NUMBERS),
    "__rough_wants_all_rows": _asking(TriggeredWrite, TriggeredWrite.wants_all_rows),
    "__rough_wants_table": _asking(Exchange, lambda one, workers: one.wants_table(workers)),
    "__rough_page": Udf(partial(_new_rows, "pages"), pa.binary()),
    "__rough_object": Udf(partial(_new_rows, "objects"), OBJECT),
    "__rough_count": Udf(partial(_new_rows, "counts"), COUNT),
    "__rough_take": Udf(_take, _NUMBERS),
    "__rough_history_row": Udf(_history_row, _HISTORY),
    "__rough_new_head": Udf(_new_head, _HEAD),
}
