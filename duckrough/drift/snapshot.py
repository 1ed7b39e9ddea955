"""Objects in a form that does not depend on a fit, so that those of two sources can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from duckrough.predict.reading import Reading
from duckrough.runtime.arrays import Array
from duckrough.runtime.hashing import row_hashes
from duckrough.table.attributes import CategoricalAttribute
from duckrough.table.blocks import Blocks
from duckrough.table.calendar import CalendarAttribute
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
                hashes = np.append(word_hashes(item.vocabulary.words.to_pylist()), np.nan)
                codes = np.nan_to_num(cells, nan=-1).astype(int)
                values[FeatureKey(item.name, WORDS)] = hashes[codes]
            else:
                form = item.part if isinstance(item, CalendarAttribute) else NUMBERS
                values[FeatureKey(item.name, form)] = cells + float(item.offset)
        if isinstance(table.target, Numbers):
            return cls(values, table.target.values, False, table.blocks)
        return cls(values, word_hashes(table.classes)[table.labels], True, table.blocks)

    @property
    def size(self) -> int:
        return len(self.decisions)

    def cells(self, key: FeatureKey) -> Array:
        return self.values[key] if key in self.values else np.full(self.size, np.nan)

    def take(self, objects: Array) -> "Snapshot":
        values = {key: cells[objects] for key, cells in self.values.items()}
        return Snapshot(values, self.decisions[objects], self.is_classes, self.blocks.take(objects))

    @property
    def digest(self) -> int:
        """The same for the same objects, in any order."""
        columns = [self.decisions, *(self.values[key] for key in sorted(self.values))]
        return int(row_hashes(columns, self.size).sum())


def word_hashes(words: Sequence[str]) -> Array:
    """Of 48 bits, which a float holds exactly."""
    digests = (blake2b(word.encode(), digest_size=6).digest() for word in words)
    return np.array([int.from_bytes(digest, "little") for digest in digests], float)
