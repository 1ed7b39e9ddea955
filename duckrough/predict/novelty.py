"""The values of new rows that a model has no experience of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.attributes import NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.fit import Fit

_FAR = 0.5  # Of the range, beyond its end. A fresh sample, or a series that moves on, stays nearer.
_WORDS = ("", "has an unseen value", "is far outside the source's range", "is missing")
_, UNSEEN, FAR, MISSING = range(len(_WORDS))


@dataclass(frozen=True)
class Novelty:
    names: list[str]
    kinds: Array  # [attribute, row]: 0, UNSEEN, FAR or MISSING

    @classmethod
    def of(cls, fit: Fit, may_miss: Array, values: Sequence[Array], size: int) -> "Novelty":
        """`values` are as `Fit.read` gives them. `may_miss[attribute]`: the source had gaps."""
        kinds = np.zeros((len(values), size), np.int8)
        for at, attribute in enumerate(fit.attributes):
            cells, own = values[at], kinds[at]
            if not may_miss[at]:
                own[np.isnan(cells)] = MISSING
            if isinstance(attribute, CalendarAttribute):
                continue
            if isinstance(attribute, NumericAttribute):
                reach = _FAR * attribute.high - _FAR * attribute.low
                own[(cells < attribute.low - reach) | (cells > attribute.high + reach)] = FAR
            else:
                own[cells >= len(attribute.vocabulary)] = UNSEEN
        return cls(fit.names, kinds)

    @lazy_property
    def is_new(self) -> Array:
        """[row]"""
        return np.asarray(self.kinds.any(axis=0))

    def shares(self, weights: Array) -> tuple[Array, Array]:
        """[row]: the share of the weights on unseen or missing values, and that on far ones."""
        is_blind = (self.kinds == UNSEEN) | (self.kinds == MISSING)
        # Not a matrix product, whose last digits depend on the other rows.
        blind, far = (
            sum(weights[:, None] * flags) / weights.sum() for flags in (is_blind, self.kinds == FAR)
        )
        return blind, far

    def warnings(self) -> pa.Array:
        rows = np.flatnonzero(self.is_new)
        patterns, found = np.unique(self.kinds[:, rows], axis=1, return_inverse=True)
        texts = []
        for kinds in patterns.T:
            clauses = (f"{self.names[at]} {_WORDS[kinds[at]]}" for at in np.flatnonzero(kinds))
            texts.append("; ".join(dict.fromkeys(clauses)))  # A date's parts share its name.
        places = np.full(self.kinds.shape[1], -1)
        places[rows] = found.ravel()
        return pa.array(texts, pa.string()).take(pa.array(places, mask=places < 0))
