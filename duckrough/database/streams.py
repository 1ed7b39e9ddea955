"""The UDFs of a function that answers each row by itself, batch by batch."""

import threading
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.links import link_of
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import error_line, outcome_type, row_type, to_rows
from duckrough.database.bridge.udf import Udf
from duckrough.database.functions import FUNCTIONS
from duckrough.database.functions.declaration import Function
from duckrough.options import parse_options
from duckrough.runtime.arrays import Array
from duckrough.runtime.parking import Parking
from duckrough.runtime.workers import Workers
from duckrough.sql.arrow_forms import plain_array, plain_value
from duckrough.table.source import Source

_OPENING = pa.struct({"error": pa.string(), "id": pa.int64()})
# A search is quicker for rows that have others near them, but a batch cannot be interrupted.
_LARGEST_BATCH = 32_768


class _Stream:
    """Each batch is as large as all before it, so the first rows come at once."""

    def __init__(self, function: Function, request: Request) -> None:
        self._function, self._request = function, request
        self._chunks: list[tuple[pa.StructArray, Array]] = []
        self._arrived = self._answered = self._size = 0
        self._lock = threading.Lock()

    def add(self, cells: pa.StructArray, positions: Array, is_last: Array) -> pa.Array | None:
        with self._lock:
            self._chunks.append((cells, positions))
            self._arrived += len(cells)
            self._size += int(positions[is_last].sum())
            is_full = self._arrived - self._answered >= min(self._answered, _LARGEST_BATCH)
            if not is_full and self._arrived != self._size:
                return None
            chunks, places = zip(*self._chunks, strict=True)
            self._chunks, self._answered = [], self._arrived
        return self.answer(pa.chunked_array(chunks), np.concatenate(places))

    def answer(self, cells: pa.StructArray | pa.ChunkedArray, positions: Array) -> pa.Array:
        request, fields = self._request, self._request.fields
        rows = {"rows": Source.of(cells, fields["types"]), "positions": positions}
        with Workers(request.workers.threads) as workers:
            found = self._function.run(replace(request, fields={**fields, **rows}, workers=workers))
        return to_rows(found, self._function.columns)


_streams: Parking[_Stream] = Parking()


def _open(*arguments: pa.ChunkedArray) -> pa.Array:
    """It answers no rows first, so that a source without any meets the same errors."""
    openings: list[dict[str, object]] = []
    for name, token, threads, given, columns in zip(*arguments, strict=True):
        function, columns = FUNCTIONS[plain_value(name)], plain_value(columns)
        fields = {**dict(given), "types": columns["types"]}
        try:
            options = parse_options(fields["options"].as_py(), function.options)
            request = Request(fields, options, Workers(threads.as_py()), link_of(token.as_py()))
            names = columns["names"]
            cells = pa.StructArray.from_arrays([pa.nulls(0)] * len(names), names)
            stream = _Stream(function, request)
            stream.answer(cells, np.empty(0, np.int64))
            # The model is loaded now, and its pages need not be kept.
            fields["model"] = {"stored": fields["model"]["stored"], "pages": pa.scalar(None)}
            openings.append({"id": _streams.add(stream)})
        except Exception as error:
            openings.append({"error": error_line(error)})
    return pa.array(openings, _OPENING)


def stream_udf(function: Function) -> Udf:
    outcome = outcome_type(function.columns)
    no_rows = cache(lambda: pa.nulls(0, row_type(function.columns)))

    def result(*arguments: pa.ChunkedArray) -> pa.Array:
        """The answers to a batch go out as a list, with a row of the chunk that completes it."""
        numbers, positions, is_last = (argument.to_numpy() for argument in arguments[:3])
        (cells,), sizes = arguments[3].chunks, np.zeros(len(numbers) + 1, np.int32)
        answers = [no_rows()]
        try:
            # A lateral join runs several streams at once.
            for first in np.sort(np.unique(numbers, return_index=True)[1]):
                rows = np.flatnonzero(numbers == numbers[first])
                own = cells if len(rows) == len(cells) else plain_array(cells).take(rows)
                found = _streams.get(int(numbers[first])).add(own, positions[rows], is_last[rows])
                if found is not None:
                    answers.append(found)
                    sizes[first + 1] = len(found)
        except Exception as error:
            return pa.array([{"error": error_line(error)}] * len(cells), outcome)
        lists = pa.ListArray.from_arrays(sizes.cumsum(dtype=np.int32), pa.concat_arrays(answers))
        return pa.StructArray.from_arrays(
            [pa.nulls(len(cells), pa.string()), lists], fields=outcome
        )

    return Udf(result, outcome)


STREAM_UDFS = {"__rough_open_stream": Udf(_open, _OPENING)}
