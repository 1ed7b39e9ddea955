"""The log of a tracked table: records of JSON and raw arrays, end to end, cut into pages."""

import json
import math
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array

# DuckDB keeps a blob of 4 KB or more in blocks of its own, which small writes would waste.
PAGE_BYTES = 1024
_LENGTH = struct.Struct("<Q")
_ALIGNMENT = 8


class DamagedLog(RoughError):
    def __init__(self) -> None:
        super().__init__("its stored state is damaged; rough_refresh builds it anew")


class Record(NamedTuple):
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]

    def to_bytes(self) -> bytes:
        forms = {name: (array.dtype.str, array.shape) for name, array in self.arrays.items()}
        text = json.dumps([self.header, forms]).encode()
        parts: list[bytes | memoryview] = [
            _LENGTH.pack(len(text)),
            text,
            bytes(-len(text) % _ALIGNMENT),
        ]
        for array in self.arrays.values():
            parts += [array.ravel().view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)]
        return b"".join(parts)


@dataclass(frozen=True)
class Extent:
    """How far a log goes. Each write gives it a new `revision`, which names its content."""

    generation: int = 0
    revision: int = 0
    pages: int = 0
    records: int = 0
    size: int = 0  # In bytes,
    first_size: int = 0  # as is that of its first record.
    checksum: int = 0

    def after(self, data: bytes, token: int) -> "Extent":
        return Extent(
            self.generation or token,
            token,
            self.pages + math.ceil(len(data) / PAGE_BYTES),
            self.records + 1,
            self.size + len(data),
            self.first_size or len(data),
            zlib.crc32(data, self.checksum),
        )


def cut_pages(data: bytes) -> pa.Array:
    ends = np.append(np.arange(0, len(data), PAGE_BYTES), len(data))
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(ends) - 1, buffers)


def end_to_end(values: pa.Array) -> tuple[Array, Array]:
    """Where each value of a large_binary or large_string array ends, and the bytes of all."""
    if not len(values):
        return np.empty(0, np.int64), np.empty(0, np.uint8)
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return ends[1:] - ends[0], np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]


def read_records(chunks: Sequence[pa.StructArray], extent: Extent) -> list[Record]:
    """From rows of `page` and `data`, in any order."""
    if not chunks:
        raise DamagedLog
    chunks = sorted(chunks, key=lambda chunk: chunk.field("page")[0].as_py())
    numbers = np.concatenate([chunk.field("page") for chunk in chunks])
    pages = pa.concat_arrays([chunk.field("data").cast(pa.large_binary()) for chunk in chunks])
    if (np.diff(numbers) < 0).any():
        pages = pages.take(np.argsort(numbers))
    data = end_to_end(pages)[1]
    if len(data) != extent.size or zlib.crc32(data.data) != extent.checksum:
        raise DamagedLog
    return list(_records(data))


def _records(data: Array) -> Iterator[Record]:
    position = 0

    def take(size: int) -> Array:
        nonlocal position
        start, position = position, position + size + -size % _ALIGNMENT
        return data[start : start + size]

    while position < len(data):
        (length,) = _LENGTH.unpack(take(_LENGTH.size).data)
        header, forms = json.loads(take(length).tobytes())
        arrays = {
            name: take(math.prod(shape) * np.dtype(kind).itemsize).view(kind).reshape(shape)
            for name, (kind, shape) in forms.items()
        }
        yield Record(header, arrays)
