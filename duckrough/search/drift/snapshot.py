"""Objects in a form that does not depend on a fit, so that it outlasts the source's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.search.selection import drawing
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Encoded
from duckrough.table.roles import CONSTANT, EMPTY
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers, Target


@dataclass(frozen=True)
class Snapshot:
    """Numbers are in their own units, and a word is its hash.

    All but `of` take the objects to be in random order.
    """

    names: list[str]
    categorical: Array  # [attribute]
    values: Array  # [attribute, object], NaN if missing
    decisions: Array  # [object]
    is_classes: bool

    @classmethod
    def of(cls, source: Source, encoded: Encoded) -> "Snapshot":
        """With constant columns, so that an object stays the same when one starts to vary."""
        fit, target = encoded.fit, encoded.table.target
        still = [
            source.column(name, "attributes")
            for name, role in fit.roles.items()
            if role.role == "ignored" and role.reason in (CONSTANT, EMPTY)
        ]
        extra = (
            CategoricalAttribute(column.name).extended(column)
            if column.kind in ("text", "category", "other")
            else NumericAttribute(column.name)
            for column in still
        )
        fit = replace(fit, attributes=(*fit.attributes, *extra))
        values = fit.read(source, encoded.rows)
        for cells, attribute in zip(values, fit.attributes, strict=True):
            if isinstance(attribute, CategoricalAttribute):
                hashes = np.append(_hashes(attribute.vocabulary.words.to_pylist()), np.nan)
                cells[:] = hashes[np.nan_to_num(cells, nan=-1).astype(np.int64)]
        return cls(
            fit.names,
            np.array([isinstance(item, CategoricalAttribute) for item in fit.attributes], bool),
            values,
            target.values if isinstance(target, Numbers) else _hashes(target.names)[target.labels],
            isinstance(target, Classes),
        )

    @property
    def size(self) -> int:
        return len(self.decisions)

    def take(self, objects: Array) -> "Snapshot":
        values = self.values.take(objects, axis=1)
        return replace(self, values=values, decisions=self.decisions[objects])

    def project(self, names: Sequence[str]) -> "Snapshot":
        """On those of the attributes that it has."""
        wanted = set(names)
        kept = [position for position, name in enumerate(self.names) if name in wanted]
        return replace(
            self,
            names=[self.names[position] for position in kept],
            categorical=self.categorical[kept],
            values=self.values[kept],
        )

    def drawn(self, size: int) -> Array:
        """About so many objects. A rare class gets more than its share."""
        return drawing.stratified(self._target().labels, size)

    def followed_by(self, other: "Snapshot") -> "Snapshot":
        """The objects of both, on the attributes that they have in common."""
        first = self.project(other.names)
        rows = [other.names.index(name) for name in first.names]
        return replace(
            first,
            categorical=first.categorical | other.categorical[rows],
            values=np.hstack([first.values, other.values[rows]]),
            decisions=np.append(first.decisions, other.decisions),
        )

    def table(self, options: Options) -> DecisionTable:
        """Scaled by its own ranges, so that other units are no change."""
        values, origins = self.values.copy(), np.zeros(len(self.names))
        for position, cells in enumerate(values):
            if self.categorical[position]:
                is_present = ~np.isnan(cells)
                cells[is_present] = np.unique(cells[is_present], return_inverse=True)[1]
            else:
                attribute = NumericAttribute(self.names[position]).fitted(cells, options)
                attribute.scale(cells, options)
                origins[position] = attribute.origin(options)
        categorical = self.categorical | (options.bins is not None)
        return DecisionTable(
            self.names, values, categorical, origins, self._target(), options.missing == "match"
        )

    def _target(self) -> Target:
        if not self.is_classes:
            return Numbers(self.decisions)
        classes, labels = np.unique(self.decisions, return_inverse=True)
        return Classes(labels.astype(np.int32), [str(item) for item in classes])


def _hashes(words: Sequence[str]) -> Array:
    """Of 48 bits, which a float holds exactly."""
    digests = (blake2b(word.encode(), digest_size=6).digest() for word in words)
    return np.array([int.from_bytes(digest, "little") for digest in digests], float)
