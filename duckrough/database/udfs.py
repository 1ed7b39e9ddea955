"""Runs a function for a macro, as a job. Importing this module declares all UDFs."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import pyarrow as pa

from duckrough.database import bridge
from duckrough.database.bridge import jobs
from duckrough.database.bridge.links import CLOSED, Link, link_of
from duckrough.database.bridge.pools import take_pools
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import error_line, outcome_type, to_outcomes, to_rows
from duckrough.database.bridge.udf import UDFS, Udf, arrow_udf
from duckrough.database.functions import FUNCTIONS
from duckrough.database.functions.declaration import Function
from duckrough.database.streams import OPENED, answer_chunk, open_stream
from duckrough.errors import RoughError, by_command
from duckrough.options import parse_options
from duckrough.runtime.workers import Checkpoint, Workers
from duckrough.tracking.exchanges import exchanges

TOKEN_UDF = "__rough_database"  # It gives the token that tells a database's link.

_TICKET = pa.struct({"id": pa.int64(), "slot": pa.int64(), "done": pa.bool_()})


def _workers(link: Link, threads: int, checkpoint: Checkpoint) -> Workers:
    if link.executor is None:
        return Workers(threads, checkpoint)
    from duckrough.runtime.cluster import ClusterWorkers

    return ClusterWorkers(link.executor, threads, checkpoint)


def _answer(
    function: Function, fields: Mapping[str, Any], link: Link, workers: Workers
) -> pa.StructArray | Exception:
    try:
        given = fields["options"].as_py() if function.options else {}
        request = Request(fields, parse_options(given, function.options), workers, link)
        result = function.run(request)
        if callable(result):
            return open_stream(result, function.columns, request)
        return to_rows(result, function.columns)
    except Exception as error:
        if link.is_extension and str(error) == CLOSED:
            return RoughError(
                f"{function.sql_name} needs a connection of its own, which DuckDB gives no "
                f"extension; {by_command(function.name, str(fields['source']))}"
            )
        # The traceback would keep the whole table alive.
        return RoughError(error_line(error))


@arrow_udf("__rough_start", _TICKET)
def _start(*arguments: pa.ChunkedArray) -> pa.Array:
    """A lateral join sends several requests at once. One job answers them in turn."""
    name, token, threads = (argument[0].as_py() for argument in arguments[:3])
    function, link = FUNCTIONS[name], link_of(token)
    requests = [dict(fields) for fields in arguments[3]]

    def work(checkpoint: Checkpoint) -> list[Any]:
        with _workers(link, threads, checkpoint) as workers:
            return [_answer(function, fields, link, workers) for fields in requests]

    # A command only waits for its refresh, which shows the progress.
    label = None if function.reads == "name" else function.sql_name
    job = jobs.Job(work, label, is_main_query=any(token.values()))
    link.jobs.add(job)
    for fields in requests:
        take_pools(fields, job)
        if "exchange" in fields:
            fields["exchange"] = exchanges.get_while(fields["exchange"].as_py(), job)
    number = jobs.submit(job, len(requests))
    done = jobs.poll(number)
    return pa.array(
        [{"id": number, "slot": slot, "done": done} for slot in range(len(requests))], _TICKET
    )


@arrow_udf("__rough_wait", pa.bool_())
def _wait(*arguments: pa.ChunkedArray) -> pa.Array:
    numbers = arguments[0].to_pylist()
    done = {number: jobs.poll(number) for number in set(numbers)}
    return pa.array([done[number] for number in numbers], pa.bool_())


def _result(columns: pa.Schema, *arguments: pa.ChunkedArray) -> pa.Array:
    tickets = zip(*(argument.to_pylist() for argument in arguments), strict=True)
    return to_outcomes([jobs.take_outcome(number, slot) for number, slot in tickets], columns)


def _declare_results(function: Function) -> None:
    """A UDF has one type of result, so each function needs its own."""
    columns = function.columns
    if function.reads == "stream":
        answer = Udf(partial(answer_chunk, columns), outcome_type(columns))
        UDFS[f"__rough_answer_{function.name}"], columns = answer, OPENED
    UDFS[f"__rough_result_{function.name}"] = Udf(partial(_result, columns), outcome_type(columns))


for _module in iter_modules(bridge.__path__):
    import_module(f"{bridge.__name__}.{_module.name}")
for _function in FUNCTIONS.values():
    _declare_results(_function)
