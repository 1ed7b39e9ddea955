"""A sum of one curve for each attribute, fitted by ridge regression.

Neighbourhoods miss many small effects that add up, and are lopsided at the edge of the data. A
trend has neither fault, and so is a second witness.
"""

from dataclasses import dataclass

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes

_MOST_TERMS = 400
_MOST_CATEGORIES = 40
_KNEES = (0.15, 0.5, 0.85)  # The quantiles at which a curve may bend.
_BEND = 0.5  # A bend's scale beside a slope's, which makes it dearer.
_RIDGES = 2.0 ** np.arange(-2, 16)
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Terms:
    """Term t is 1 where its attribute is `low[t]` if that equals `high[t]`, or if both are NaN
    where it is missing. Any other term is a ramp from `low[t]` to `high[t]`."""

    attributes: Array
    low: Array
    high: Array
    scales: Array
    middles: Array  # What stands for a missing value in a ramp.

    @classmethod
    def of(cls, standardized: DecisionTable, weights: Array) -> "Terms":
        terms: list[tuple[float, ...]] = []
        for attribute in np.argsort(-weights, kind="stable"):
            cells = standardized.values[attribute]
            present = cells[~np.isnan(cells)]
            if 0 < len(present) < len(cells) and not standardized.match_missing:
                terms.append((attribute, np.nan, np.nan, 1, 0))
            if standardized.categorical[attribute]:
                codes, sizes = np.unique(present, return_counts=True)
                frequent = codes[np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]]
                terms += [(attribute, code, code, 1, 0) for code in frequent]
            elif len(present) and (low := present.min()) < (high := present.max()):
                knees, middle = np.unique(np.quantile(present, _KNEES)), present.mean()
                terms.append((attribute, low, high, 1, middle))
                terms += [(attribute, at, high, _BEND, middle) for at in knees if low < at < high]
            if len(terms) >= _MOST_TERMS:
                break
        attributes, *others = np.array(terms, float).reshape(-1, 5).T
        return cls(attributes.astype(np.int64), *others)

    def __call__(self, values: Array) -> Array:
        """[object, term], from values[attribute, object]."""
        cells = values[self.attributes].T
        missing = np.isnan(cells)
        ramps = np.clip(np.where(missing, self.middles, cells), self.low, self.high) * self.scales
        flags = np.where(np.isnan(self.low), missing, cells == self.low)
        return np.where(self.low < self.high, ramps, flags)


@dataclass(frozen=True)
class Trend:
    terms: Terms
    factors: Array  # [term, class]
    constants: Array  # [class]

    @classmethod
    def fitted(cls, terms: Terms, standardized: DecisionTable) -> "Trend":
        """Of each class's 0 or 1, or of the number. Generalised cross-validation sets the ridge."""
        target, size = standardized.target, standardized.size
        if isinstance(target, Classes):
            answers = (target.labels[:, None] == np.arange(len(target.names))).astype(float)
        else:
            answers = target.values[:, None]
        inputs = terms(standardized.values)
        input_means, means = inputs.mean(axis=0), answers.mean(axis=0)
        inputs, answers = inputs - input_means, answers - means
        spreads, axes = np.linalg.eigh(inputs.T @ inputs)
        along = axes.T @ (inputs.T @ answers)
        inverses = 1 / (spreads + _RIDGES[:, None])
        explained = (inverses * (2 - spreads * inverses)) @ (along**2).sum(axis=1)
        freedom = np.maximum(size - 1 - 1.2 * inverses @ spreads, 1e-3)
        best = np.argmin(((answers**2).sum() - explained) / freedom**2)
        factors = axes @ (inverses[best, :, None] * along)
        return cls(terms, factors, means - input_means @ factors)

    @classmethod
    def mean(cls, trends: list["Trend"]) -> "Trend":
        return cls(
            trends[0].terms,
            np.mean([trend.factors for trend in trends], axis=0),
            np.mean([trend.constants for trend in trends], axis=0),
        )

    def __call__(self, values: Array) -> Array:
        """[object, class]"""
        step = _CELLS_AT_ONCE // _MOST_TERMS
        blocks = (values[:, first : first + step] for first in range(0, values.shape[1], step))
        return np.concatenate(
            [self.terms(block) @ self.factors + self.constants for block in blocks]
        )
