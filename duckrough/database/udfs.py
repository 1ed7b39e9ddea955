"""The Arrow UDFs that the macros and triggers call.

They belong to a database, but DuckDB keeps them alive only as long as the connection that
created them, and calling a freed one crashes the process. So each lives as long as this module.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from duckrough.database.bridge import jobs
from duckrough.database.bridge.links import Link, link_of
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import error_line, outcome_type, to_outcomes, to_rows
from duckrough.database.bridge.udf import Udf, row_udf
from duckrough.database.functions import FUNCTIONS
from duckrough.database.functions.declaration import Function
from duckrough.database.sources import SOURCE_UDFS
from duckrough.errors import RoughError
from duckrough.options import parse_options
from duckrough.runtime.workers import Checkpoint, Workers
from duckrough.sql.inputs import HELD_PREFIX, HOLD
from duckrough.sql.names import TableName, identifier, possible_tables
from duckrough.tracking.catalog import Catalog, no_such_table, not_tracked

_TICKET = pa.struct({"id": pa.int64(), "slot": pa.int64(), "done": pa.bool_()})
_LOCATION = pa.struct(
    dict.fromkeys(("error", "catalog", "key", "table", "tables", "objects", "history"), pa.string())
)


def _workers(link: Link, threads: int, checkpoint: Checkpoint) -> Workers:
    if link.executor is None:
        return Workers(threads, checkpoint)
    from duckrough.runtime.cluster import ClusterWorkers

    return ClusterWorkers(link.executor, threads, checkpoint)


def _answer(
    function: Function, fields: Mapping[str, pa.Scalar], link: Link, workers: Workers
) -> pa.StructArray | Exception:
    try:
        options = parse_options(
            fields["options"].as_py() if function.options else {}, function.options
        )
        return to_rows(function.run(Request(fields, options, workers, link)), function.columns)
    except Exception as error:
        # The traceback would keep the whole table alive.
        return RoughError(error_line(error))


def _start(*arguments: pa.ChunkedArray) -> pa.Array:
    """A lateral join sends several requests at once. One job answers them in turn."""
    name, token, threads = (argument[0].as_py() for argument in arguments[:3])
    function, link = FUNCTIONS[name], link_of(token)
    requests = [dict(fields) for fields in arguments[3]]
    for fields in requests:
        for held in [field for field in fields if field.startswith(HELD_PREFIX)]:
            fields[held.removeprefix(HELD_PREFIX)] = jobs.take_held(fields[held].as_py())

    def work(checkpoint: Checkpoint) -> list[Any]:
        with _workers(link, threads, checkpoint) as workers:
            return [_answer(function, fields, link, workers) for fields in requests]

    # A command only waits for its fold, which shows the progress.
    label = None if function.reads == "name" else function.sql_name
    number = jobs.submit(jobs.Job(work, label, is_main_query=token > 0), len(requests))
    done = jobs.poll(number)
    return pa.array(
        [{"id": number, "slot": slot, "done": done} for slot in range(len(requests))], _TICKET
    )


def _hold(*arguments: pa.ChunkedArray) -> pa.Array:
    return pa.array([jobs.hold(rows) for rows in arguments[0]], pa.int64())


def _wait(*arguments: pa.ChunkedArray) -> pa.Array:
    numbers = arguments[0].to_pylist()
    done = {number: jobs.poll(number) for number in set(numbers)}
    return pa.array([done[number] for number in numbers], pa.bool_())


def _result_udf(function: Function) -> Udf:
    def result(*arguments: pa.ChunkedArray) -> pa.Array:
        tickets = zip(*(argument.to_pylist() for argument in arguments), strict=True)
        return to_outcomes(
            [jobs.take_outcome(number, slot) for number, slot in tickets], function.columns
        )

    return Udf(result, outcome_type(function.columns))


def _locate(name: object, token: int, current_catalog: str, schemas: list[str]) -> dict[str, str]:
    """The full names of a tracked table and of its auxiliary tables."""
    link, possible = link_of(token), possible_tables(name, current_catalog, schemas)
    table: TableName | None = None
    cursor = link.cursor()
    if cursor is not None:
        with cursor:
            catalog = Catalog(cursor)
            table = catalog.find(possible)
            is_tracked = table is not None and catalog.has_tracking(table.catalog)
        if not is_tracked and not link.has_tracked_in_transaction:
            raise no_such_table(name) if table is None else not_tracked(name)
    table = table or possible[0]
    auxiliary = {
        part: identifier(table.catalog, "rough", f"tracked_{part}")
        for part in ("tables", "objects", "history")
    }
    return {"catalog": table.catalog, "key": table.key, "table": table.sql, **auxiliary}


UDFS = {
    "__rough_start": Udf(_start, _TICKET),
    HOLD: Udf(_hold, pa.int64()),
    "__rough_wait": Udf(_wait, pa.bool_()),
    **SOURCE_UDFS,
    "__rough_locate": row_udf(_locate, _LOCATION, has_effects=False),
    **{f"__rough_result_{name}": _result_udf(function) for name, function in FUNCTIONS.items()},
}
