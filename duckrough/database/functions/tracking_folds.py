"""The folds. They have no macro: only triggers and commands call them."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import COUNT, function
from duckrough.errors import RoughError
from duckrough.tracking.delivery import Delivery
from duckrough.tracking.entry import Entry
from duckrough.tracking.format1.folding import CHANGE_COLUMNS, changes_of
from duckrough.tracking.format1.loading import load
from duckrough.tracking.reduct.comparison import Comparison
from duckrough.tracking.reduct.fold import Fold
from duckrough.tracking.visit import problem_of, refuse_large_table
from duckrough.tracking.visits import NOT_CURRENT, outcomes


def visit_of(request: Request) -> Any:
    visit = request.fields["visit"]
    if isinstance(visit, RoughError):
        raise visit
    return visit


@function("", "state", {}, pa.schema(dict.fromkeys(("token", "generation", "page"), COUNT)))
def write(request: Request) -> Columns:
    """The numbers of the log's new pages. SQL then fetches them one vector at a time."""
    visit = visit_of(request)
    if visit is None:
        return {"page": []}
    outcome = visit.run(request.workers)
    outcomes.put(visit.token, outcome)
    log = outcome.head.summary.log
    pages = np.arange(log.pages - len(outcome.pages), log.pages)
    return {"token": visit.token, "generation": log.generation, "page": pages}


@function("", "state", {}, CHANGE_COLUMNS)
def fold(request: Request) -> list[Columns]:
    """For the stored triggers of format 1."""
    if request.value("tracked") is None:
        raise RoughError(NOT_CURRENT)
    entry, workers = Entry.from_row(request.value("tracked")), request.workers
    try:
        refuse_large_table(entry, request.value("size"))
        ledger, ids = load(entry, request.rows("objects"), workers)
        table = Delivery.unhashed(request.read_source(entry.options.max_objects))
        running = Fold(entry.options, ledger.state.answer, workers)
        folded = running.of_table(ledger, Comparison(table, ledger, workers))
        return changes_of(folded, entry, ledger, ids)
    except (RoughError, MemoryError) as error:
        return [{"change": ["summary"], "state": entry.state_json, "problem": problem_of(error)}]
