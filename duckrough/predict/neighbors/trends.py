"""An additive and a linear model, fitted by ridge regression.

Neighbourhoods miss many small effects that add up, and are lopsided at the edge of the data. A
trend has neither fault, and carries over better to later rows and to other groups.
"""

from dataclasses import dataclass

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.blocks import Split
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes

_MOST_TERMS = 400
_MOST_CATEGORIES = 40
_KNEES = (0.15, 0.5, 0.85)  # The quantiles at which a curve may bend.
_BEND = 0.5  # A bend's scale beside a slope's, which makes it dearer.
_RIDGES = 2.0 ** np.arange(-2, 20)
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
    factors: Array  # [term, class, additive or linear]
    constants: Array  # [class, additive or linear]

    @classmethod
    def mean(cls, trends: list["Trend"]) -> "Trend":
        return cls(
            trends[0].terms,
            np.mean([trend.factors for trend in trends], axis=0),
            np.mean([trend.constants for trend in trends], axis=0),
        )

    def __call__(self, values: Array) -> Array:
        """[object, class, additive or linear]"""
        step = _CELLS_AT_ONCE // _MOST_TERMS
        blocks = (values[:, first : first + step] for first in range(0, values.shape[1], step))
        sums = [np.tensordot(self.terms(block), self.factors, 1) for block in blocks]
        found: Array = np.concatenate(sums) + self.constants
        return found


def fit_trends(terms: Terms, standardized: DecisionTable, splits: list[Split]) -> list[Trend]:
    """One for each split, of each class's 0 or 1, or of the number.

    Each kind has the ridge that does best on the objects that the splits hold out.
    """
    target = standardized.target
    labels, width = target.labels, len(standardized.classes)
    answers = np.ones(len(labels)) if isinstance(target, Classes) else target.values
    inputs = terms(standardized.values)
    kinds = (np.arange(len(terms.scales)), np.flatnonzero(terms.scales != _BEND))
    factors = np.zeros((len(splits), len(terms.scales), width, len(kinds)))
    errors, solved, centres = np.zeros((len(kinds), len(_RIDGES))), [], []
    for split in splits:
        sums = np.bincount(labels, answers * split.learned, width)
        centres.append([inputs[split.learned].mean(axis=0), sums / split.learned.sum()])
        learned, tested = (
            _moments(inputs[rows], labels[rows], answers[rows], *centres[-1]) for rows in split
        )
        for kind, used in enumerate(kinds):
            spreads, axes = np.linalg.eigh(learned[0][np.ix_(used, used)])
            along, inverses = axes.T @ learned[1][used], 1 / (spreads + _RIDGES[:, None])
            squares = axes.T @ tested[0][np.ix_(used, used)] @ axes * (along @ along.T)
            products = (axes.T @ tested[1][used] * along).sum(axis=1)
            errors[kind] += ((inverses @ squares - 2 * products) * inverses).sum(axis=1)
            solved.append((spreads, axes, along))
    for (fold, kind), (spreads, axes, along) in zip(
        np.ndindex(len(splits), len(kinds)), solved, strict=True
    ):
        ridge = _RIDGES[errors[kind].argmin()]
        factors[fold, kinds[kind], :, kind] = axes @ (along / (spreads + ridge)[:, None])
    return [
        Trend(terms, own, means[:, None] - np.tensordot(input_means, own, 1))
        for own, (input_means, means) in zip(factors, centres, strict=True)
    ]


def _moments(
    inputs: Array, labels: Array, answers: Array, input_means: Array, means: Array
) -> tuple[Array, Array]:
    """An object's answer is 0 in all columns but that of its label."""
    centred = inputs - input_means
    products = np.zeros((len(means), centred.shape[1]))
    for label in np.unique(labels):
        members = labels == label
        products[label] = answers[members] @ centred[members]
    return centred.T @ centred, products.T - np.outer(centred.sum(axis=0), means)
