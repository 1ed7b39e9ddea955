"""Runs a function that answers each row by itself, batch by batch, as the rows pass."""

import threading

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.pools import no_rows
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import error_line, outcome_type, to_rows
from duckrough.database.bridge.udf import by_receiver
from duckrough.database.functions.declaration import BatchAnswerer
from duckrough.runtime.arrays import Array
from duckrough.runtime.parking import Parking
from duckrough.runtime.workers import Workers
from duckrough.table.source import Source

OPENED = pa.schema({"stream": pa.int64()})
# A search is quicker for rows that have others near them, but a batch cannot be interrupted.
_LARGEST_BATCH = 32_768


class _Stream:
    """Each batch is as large as all before it, so the first rows come at once."""

    def __init__(self, answerer: BatchAnswerer, columns: pa.Schema, request: Request) -> None:
        self._answerer, self._columns, self._threads = answerer, columns, request.workers.threads
        self._chunks: list[tuple[pa.StructArray, Array]] = []
        self._arrived = self._answered = self._size = 0
        self._lock = threading.Lock()
        header = request.value("header")
        self._types = header["types"]
        # So a source without rows meets the same errors as any.
        self.no_answers = self._answer(no_rows(header["names"]), np.empty(0, np.int64))

    def add(self, cells: pa.StructArray, positions: Array, is_last: Array) -> pa.Array:
        with self._lock:
            self._chunks.append((cells, positions))
            self._arrived += len(cells)
            self._size += int(positions[is_last].sum())
            is_full = self._arrived - self._answered >= min(self._answered, _LARGEST_BATCH)
            if not is_full and self._arrived != self._size:
                return self.no_answers
            chunks, places = zip(*self._chunks, strict=True)
            self._chunks, self._answered = [], self._arrived
        return self._answer(pa.chunked_array(chunks), np.concatenate(places))

    def _answer(self, cells: pa.StructArray | pa.ChunkedArray, positions: Array) -> pa.Array:
        with Workers(self._threads) as workers:
            found = self._answerer(Source.of(cells, self._types), positions, workers)
        return to_rows(found, self._columns)


_streams: Parking[_Stream] = Parking()


def open_stream(answerer: BatchAnswerer, columns: pa.Schema, request: Request) -> pa.StructArray:
    return to_rows({"stream": [_streams.add(_Stream(answerer, columns, request))]}, OPENED)


def answer_chunk(columns: pa.Schema, *arguments: pa.ChunkedArray) -> pa.Array:
    """The answers to a batch go out as a list, with a row of the chunk that completes it."""
    positions, is_last = arguments[1].to_numpy(), arguments[2].to_numpy()
    answers, sizes = [], np.zeros(len(positions) + 1, np.int32)
    try:
        for number, rows, cells in by_receiver(arguments[0], arguments[3]):
            answers.append(_streams.get(number).add(cells, positions[rows], is_last[rows]))
            sizes[rows[0] + 1] = len(answers[-1])
    except Exception as error:
        return pa.array([{"error": error_line(error)}] * len(positions), outcome_type(columns))
    lists = pa.ListArray.from_arrays(sizes.cumsum(dtype=np.int32), pa.concat_arrays(answers))
    errors = pa.nulls(len(positions), pa.string())
    return pa.StructArray.from_arrays([errors, lists], ["error", "rows"])
