"""The UDFs through which a query visits a tracked table. Stored triggers call them by name."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.udf import Udf
from duckrough.errors import RoughError
from duckrough.runtime.workers import Workers
from duckrough.sql.arrow_forms import plain_array, plain_value
from duckrough.tracking.answer import HISTORY_COLUMNS
from duckrough.tracking.log import cut_pages
from duckrough.tracking.visit import Visit
from duckrough.tracking.visits import new_token, open_visit, outcome_of, outcomes, visits

_OPENED = pa.struct({"id": pa.int64(), "wants_log": pa.bool_(), "wants_batch": pa.bool_()})
_HEAD = pa.struct({"generation": pa.int64(), "summary": pa.string(), "problem": pa.string()})
_HISTORY = pa.list_(pa.struct(HISTORY_COLUMNS))


def _token(*arguments: pa.ChunkedArray) -> pa.Array:
    return pa.repeat(new_token(), len(arguments[0]))


def _open(*arguments: pa.ChunkedArray) -> pa.Array:
    opened = []
    for purpose, sent in zip(*arguments, strict=True):
        try:
            visit = open_visit(purpose.as_py(), plain_value(sent))
        except RoughError as error:  # The job raises it, as one clean line.
            opened.append((visits.add(error), False, False))
        else:
            wants = (visit.wants_log, visit.wants_batch) if visit else (False, False)
            opened.append((visits.add(visit), *wants))
    return pa.array(opened, _OPENED)


def _feed(*arguments: pa.ChunkedArray) -> pa.Array:
    numbers, part, (chunk,) = arguments[0].to_numpy(), arguments[1][0].as_py(), arguments[2].chunks
    is_for_one = (numbers == numbers[0]).all()  # A lateral join may feed several at once.
    for number in numbers[:1] if is_for_one else np.unique(numbers):
        visit = visits.get(int(number))
        if isinstance(visit, Visit):
            visit.feed(part, chunk if is_for_one else plain_array(chunk).filter(numbers == number))
    return pa.nulls(len(numbers), pa.bool_())


def _wants_table(*arguments: pa.ChunkedArray) -> pa.Array:
    found = map(visits.get, arguments[0].to_pylist())
    with Workers(arguments[1][0].as_py()) as workers:
        return pa.array(
            [isinstance(visit, Visit) and visit.wants_table(workers) for visit in found]
        )


def _page(*arguments: pa.ChunkedArray) -> pa.Array:
    outcome = outcome_of(arguments[0][0].as_py())
    pages = outcome.pages
    return pages.take(arguments[1].to_numpy() - (outcome.head.summary.log.pages - len(pages)))


def _new_history(*arguments: pa.ChunkedArray) -> pa.Array:
    entries: list[list[dict[str, Any]]] = []
    for outcome in map(outcomes.find, arguments[0].to_pylist()):
        entries.append([outcome.history] if outcome and outcome.history else [])
        if outcome:  # Its pages are stored by now, and its entry must be stored only once.
            outcome.pages, outcome.history = cut_pages(b""), None
    return pa.array(entries, _HISTORY)


def _new_head(*arguments: pa.ChunkedArray) -> pa.Array:
    """There is no outcome if `DROP SCHEMA rough CASCADE` has taken the trigger that folds."""
    found = map(outcomes.find, arguments[0].to_pylist())
    return pa.array([outcome and outcome.head.to_row() for outcome in found], _HEAD)


VISIT_UDFS = {
    "__rough_token": Udf(_token, pa.int64()),
    "__rough_open": Udf(_open, _OPENED),
    "__rough_feed": Udf(_feed, pa.bool_()),
    "__rough_wants_table": Udf(_wants_table, pa.bool_()),
    "__rough_page": Udf(_page, pa.binary()),
    "__rough_new_history": Udf(_new_history, _HISTORY),
    "__rough_new_head": Udf(_new_head, _HEAD),
}
