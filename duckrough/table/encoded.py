"""The decision table that every algorithm works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.blocks import Blocks
from duckrough.table.target import Classes, Target


@dataclass(frozen=True)
class DecisionTable:
    names: list[str]
    values: Array  # float64 [attribute, object]: scaled numbers or category codes; NaN if missing
    categorical: Array  # bool [attribute]
    origins: Array  # [attribute]: the fitted minimum, scaled
    target: Target
    match_missing: bool
    blocks: Blocks = field(default_factory=Blocks)  # The exact functions ignore them.

    @property
    def labels(self) -> Array:
        return self.target.labels

    @property
    def decisions(self) -> Array:
        """[object]: its label, or its number."""
        return self.labels if isinstance(self.target, Classes) else self.target.values

    @property
    def classes(self) -> list[str]:
        return self.target.names

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def width(self) -> int:
        return len(self.names)

    @lazy_property
    def class_sizes(self) -> Array:
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def enemy_pairs(self) -> int:
        """The unordered pairs of objects in different classes."""
        return (self.size**2 - int(self.class_sizes @ self.class_sizes)) // 2

    def take(self, objects: Array) -> "DecisionTable":
        return replace(
            self,
            values=self.values.take(objects, axis=1),
            target=self.target.take(objects),
            blocks=self.blocks.take(objects),
        )

    def project(self, attributes: Sequence[int]) -> "DecisionTable":
        chosen = list(attributes)
        return replace(
            self,
            names=[self.names[attribute] for attribute in chosen],
            values=self.values[chosen],
            categorical=self.categorical[chosen],
            origins=self.origins[chosen],
        )
