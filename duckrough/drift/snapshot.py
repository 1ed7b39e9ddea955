"""Objects in a form that does not depend on a fit, so that those of two sources can be compared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from duckrough.predict.reading import Reading
from duckrough.runtime.arrays import Array
from duckrough.runtime.hashing import mixed, row_hashes
from duckrough.table.attributes import CategoricalAttribute
from duckrough.table.blocks import Blocks
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.columns import Column
from duckrough.table.target import Numbers

NUMBERS, WORDS = "numbers", "words"


class FeatureKey(NamedTuple):
    column: str
    form: str  # NUMBERS, WORDS or a part of the calendar


@dataclass(frozen=True)
class Snapshot:
    """Numbers are in their own units, a word or a class is its hash, and NaN is a missing value."""

    values: dict[FeatureKey, Array]
    decisions: Array
    is_classes: bool
    blocks: Blocks = field(default_factory=Blocks)

    @classmethod
    def of(cls, reading: Reading) -> "Snapshot":
        fit, table, values = reading.fit, reading.table, {}
        for cells, item in zip(fit.read(reading.source, reading.rows), fit.attributes, strict=True):
            if isinstance(item, CategoricalAttribute):
                hashes = np.append(_hashes(item.vocabulary.words.to_pylist()), np.nan)
                values[FeatureKey(item.name, WORDS)] = hashes[
                    np.nan_to_num(cells, nan=-1).astype(int)
                ]
            else:
                form = item.part if isinstance(item, CalendarAttribute) else NUMBERS
                values[FeatureKey(item.name, form)] = cells + float(item.offset)
        if isinstance(table.target, Numbers):
            return cls(values, table.target.values, False, table.blocks)
        return cls(values, _hashes(table.classes)[table.labels], True, table.blocks)

    @property
    def size(self) -> int:
        return len(self.decisions)

    def cells(self, key: FeatureKey) -> Array:
        return self.values[key] if key in self.values else np.full(self.size, np.nan)

    def take(self, objects: Array) -> "Snapshot":
        values = {key: cells[objects] for key, cells in self.values.items()}
        return Snapshot(values, self.decisions[objects], self.is_classes, self.blocks.take(objects))

    def fingerprints(self, keys: Iterable[FeatureKey]) -> Array:
        """[object]: what it is known by if it has no key. Equal objects are numbered.

        The decision has no part in it, or corrected decisions would pass for new objects.
        """
        columns = (np.nan_to_num(self.cells(key) + 0.0, nan=np.inf) for key in keys)
        hashes = row_hashes(columns, self.size)
        order = np.argsort(hashes, kind="stable")
        copies = np.empty(self.size, np.uint64)
        copies[order] = np.arange(self.size) - np.searchsorted(hashes[order], hashes[order])
        return mixed(hashes + copies)


def key_numbers(column: Column) -> Array:
    """A number for each cell, which is the same in any source."""
    if column.kind == "number" and not column.offset:
        return column.numbers()
    return column.categories.spread(_hashes(column.categories.words.to_pylist()), np.nan)


def _hashes(words: Sequence[str]) -> Array:
    """Of 48 bits, which a float holds exactly."""
    digests = (blake2b(word.encode(), digest_size=6).digest() for word in words)
    return np.array([int.from_bytes(digest, "little") for digest in digests], float)
