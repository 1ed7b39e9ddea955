"""The Arrow UDFs that the macros and triggers call.

They belong to a database, but DuckDB keeps them alive only as long as the connection that
created them, and calling a freed one crashes the process. So each lives as long as this module.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from duckrough.database.bridge import jobs
from duckrough.database.bridge.exchanges import EXCHANGE_UDFS
from duckrough.database.bridge.links import CLOSED, Link, link_of
from duckrough.database.bridge.models import MODEL_UDFS
from duckrough.database.bridge.pools import take_pools
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import error_line, outcome_type, to_outcomes, to_rows
from duckrough.database.bridge.udf import Udf
from duckrough.database.functions import FUNCTIONS
from duckrough.database.functions.declaration import Function
from duckrough.database.readers import READER_UDFS
from duckrough.database.sources import SOURCE_UDFS
from duckrough.database.streams import STREAM_UDFS, stream_udf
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
        options = parse_options(
            fields["options"].as_py() if function.options else {}, function.options
        )
        return to_rows(function.run(Request(fields, options, workers, link)), function.columns)
    except Exception as error:
        if link.is_extension and str(error) == CLOSED:
            return RoughError(
                f"{function.sql_name} needs a connection of its own, which DuckDB gives no "
                f"extension; {by_command(function.name, str(fields['source']))}"
            )
        # The traceback would keep the whole table alive.
        return RoughError(error_line(error))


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


def _wait(*arguments: pa.ChunkedArray) -> pa.Array:
    numbers = arguments[0].to_pylist()
    done = {number: jobs.poll(number) for number in set(numbers)}
    return pa.array([done[number] for number in numbers], pa.bool_())


def _result_udf(function: Function) -> Udf:
    if function.reads == "stream":
        return stream_udf(function)

    def result(*arguments: pa.ChunkedArray) -> pa.Array:
        tickets = zip(*(argument.to_pylist() for argument in arguments), strict=True)
        return to_outcomes(
            [jobs.take_outcome(number, slot) for number, slot in tickets], function.columns
        )

    return Udf(result, outcome_type(function.columns))


UDFS = {
    "__rough_start": Udf(_start, _TICKET),
    "__rough_wait": Udf(_wait, pa.bool_()),
    **SOURCE_UDFS,
    **EXCHANGE_UDFS,
    **READER_UDFS,
    **MODEL_UDFS,
    **STREAM_UDFS,
    **{f"__rough_result_{name}": _result_udf(function) for name, function in FUNCTIONS.items()},
}
