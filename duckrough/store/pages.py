"""The bytes of a model or of a selection's state, as rows of `__rough.pages`."""

import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.sql.arrow_forms import end_to_end
from duckrough.store.head import Damaged, Manifest

# DuckDB keeps a blob of 4 KB or more in blocks of its own, which small writes would waste.
# A line of an export to CSV must be short too.
_PAGE_BYTES = 1024
PAGE = pa.struct({"generation": pa.int64(), "page": pa.int64(), "data": pa.large_binary()})


def cut_pages(data: bytes, generation: int) -> pa.StructArray:
    ends = np.append(np.arange(0, len(data), _PAGE_BYTES), len(data))
    buffers, count = [None, pa.py_buffer(ends), pa.py_buffer(data)], len(ends) - 1
    pages = pa.Array.from_buffers(pa.large_binary(), count, buffers)
    return pa.StructArray.from_arrays(
        [np.full(count, generation), np.arange(count), pages], fields=PAGE
    )


def read_value(chunks: Sequence[pa.StructArray], manifest: Manifest) -> bytes:
    if not manifest.revision:
        raise Damaged
    return joined_pages(chunks, manifest.checksums[0]).tobytes()


def joined_pages(chunks: Sequence[pa.StructArray], checksum: int) -> Array:
    """The bytes of rows of `page` and `data`, which may come in any order."""
    if not chunks:
        raise Damaged
    numbers = np.concatenate([chunk.field("page") for chunk in chunks])
    pages = pa.concat_arrays([chunk.field("data").cast(pa.large_binary()) for chunk in chunks])
    data = end_to_end(pages.take(np.argsort(numbers)))[1]
    if zlib.crc32(data.data) != checksum:
        raise Damaged
    return data
