"""What SQL tells Python about a tracked table: a few facts, and rows."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.sql.arrow_forms import fields_of
from duckrough.table.columns import Column
from duckrough.table.source import Source


@dataclass(frozen=True)
class Facts:
    types: dict[str, str]  # Of every column.
    size: int
    # Two digests compare only if this is equal: it stands for the columns and DuckDB's version.
    hash_version: str | None = None
    fingerprint: int | None = None  # The sum of all rows' digests, if SQL took it.

    @classmethod
    def of(cls, sent: Mapping[str, Any]) -> "Facts":
        columns = sorted(zip(sent["places"], sent["names"], sent["types"], strict=True))
        types = {name: kind for _, name, kind in columns}
        hashing = json.dumps([sent["hashing"], types]).encode()
        hash_version = hashlib.sha256(hashing).hexdigest()[:16]
        return cls(types, sent["size"], hash_version, sent["fingerprint"])


@dataclass(frozen=True)
class Delivery:
    """Rows of the table. A column that was not read holds NULL."""

    rows: pa.StructArray | None
    types: Mapping[str, str]
    digests: Array  # uint64 [row]: a hash of the columns that were read
    identities: Array  # A hash of the table's primary key, or else the digest.

    def __len__(self) -> int:
        return len(self.digests)

    @lazy_property
    def source(self) -> Source:
        return source_of(self.rows, self.types, len(self))

    @property
    def fingerprint(self) -> int:
        return int(self.digests.sum())

    @classmethod
    def of(cls, chunks: Sequence[pa.StructArray], types: Mapping[str, str]) -> "Delivery":
        """The chunks may come in any order."""
        if not chunks:
            return cls(None, types, *np.zeros((2, 0), np.uint64))
        ordered = sorted(chunks, key=lambda chunk: chunk.field("position")[0].as_py())
        # Arrow's own allocator would keep this memory from NumPy and DuckDB, once it is free.
        rows = pa.concat_arrays(ordered, pa.system_memory_pool())
        digests, identities = (rows.field(name).to_numpy() for name in ("digest", "identity"))
        return cls(rows.field("row"), types, digests, identities)


def source_of(rows: pa.StructArray | None, types: Mapping[str, str], size: int) -> Source:
    cells = {} if rows is None else fields_of(rows)
    unread = pa.nulls(size)
    return Source([Column(name, kind, cells.get(name, unread)) for name, kind in types.items()])


@dataclass(frozen=True)
class WrittenBatch:
    """What one statement wrote. Rows that an upsert replaced are not among the old ones."""

    new: Delivery
    old: Delivery
    has_key: bool  # Whether the identities are those of a primary key.

    @property
    def may_repeat_rows(self) -> bool:
        """An UPDATE whose join matches a row twice lists it twice, once with false values."""
        return bool(len(self.new)) and len(np.unique(self.old.identities)) < len(self.old)
