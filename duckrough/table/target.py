"""What is to be predicted: each object's class, or a number."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.columns import MISSING_CODE


@dataclass(frozen=True)
class Classes:
    labels: Array  # int32 [object]: positions in `names`, or MISSING_CODE
    names: list[str]

    @property
    def is_known(self) -> Array:
        known: Array = self.labels != MISSING_CODE
        return known

    def take(self, objects: Array) -> "Classes":
        return Classes(self.labels[objects], self.names)


@dataclass(frozen=True)
class Numbers:
    """To the scans, which keep classes in separate tiles, all these objects are of one class."""

    values: Array  # float64 [object], in the source's units, or NaN

    @lazy_property
    def labels(self) -> Array:
        return np.zeros(len(self.values), np.int32)

    @property
    def names(self) -> list[str]:
        return [""]

    @property
    def is_known(self) -> Array:
        known: Array = ~np.isnan(self.values)
        return known

    def take(self, objects: Array) -> "Numbers":
        return Numbers(self.values[objects])


Target: TypeAlias = Classes | Numbers
