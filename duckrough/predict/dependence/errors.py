"""Whether blocks matter: are the errors within one more alike than those of other rows?

One measure is the design effect, which is Moulton's factor for groups and Bartlett's for a series.
The other is the leak: how much worse the nearest neighbour predicts once its block is left out.
"""

from collections.abc import Sequence

import numpy as np

from duckrough.predict.bins import quantile_cuts
from duckrough.predict.cells import Cells, deviate, main_directions
from duckrough.predict.response import Response
from duckrough.runtime.arrays import Array
from duckrough.table.blocks import PERIODS, SHORTEST_BLOCK, Blocks
from duckrough.table.encoded import DecisionTable

_RISK = 1e-3  # The chance that independent rows are taken for dependent ones.
_PROBES, _KNOWN = 256, 2048  # Objects that are predicted, and about how many may be neighbours.
_SURE, _LEAK = 4.0, 0.05  # In standard errors, and as a share of the error of a guess.
_RELATED = 3  # In standard errors. A weaker attribute would explain next to nothing.
_DIRECTIONS = 4  # A design effect is a mean over the errors, which their largest directions tell.
_EFFECTS, _MOST_CELLS = 8, 16  # The additive model's attributes, and the cells that each may have.


class Errors:
    """The residuals of a plain additive model. Likeness that attributes explain is harmless.

    The model is rough on purpose. One that left no errors would hide episodes, which still flatter
    any smaller set of attributes.
    """

    def __init__(self, table: DecisionTable, is_series: bool) -> None:
        cells = Cells.of(table)
        self._is_series, self._plain_views = is_series, cells.views()
        self._response = response = Response.of(table.target, Blocks())
        deviations = cells.score_tests(response.observed).deviations
        # An attribute with many values could be the groups themselves, and a slow one the time.
        may_hide = (cells.sizes > _MOST_CELLS) | (is_series and _are_slow(self._plain_views))
        related = np.flatnonzero((deviations > _RELATED) & ~may_hide)
        errors = response.observed - response.priors[:, None]
        for attribute in related[np.argsort(-deviations[related])[:_EFFECTS]]:
            codes = cells.codes(attribute)
            sums = np.array([np.bincount(codes, row) for row in errors])
            errors -= (sums / (np.bincount(codes) + 1))[:, codes]
        self._errors = main_directions(errors)[:_DIRECTIONS].astype(np.float32)
        self._classes = values = response.values
        if not response.is_classes:  # Ranges of a number stand for classes.
            cuts = quantile_cuts(values, np.arange(1, _MOST_CELLS) / _MOST_CELLS)
            self._classes = cuts.searchsorted(values)
        self._order = np.argsort(self._classes, kind="stable")
        self._views = self._centred(self._plain_views)

    def _centred(self, rows: Array) -> Array:
        """Within each class, so that a table that is sorted by its class shows nothing."""
        sizes = np.bincount(self._classes)
        means = np.add.reduceat(rows[:, self._order], np.cumsum(sizes) - sizes, axis=1) / sizes
        centred: Array = rows - means.astype(np.float32)[:, self._classes]
        return centred

    def design_effect(self, blockings: Sequence[Array], with_level: bool) -> float:
        """The largest significant design effect of any attribute's slope, or else 1.

        Each blocking is the starts of runs of objects. `with_level` counts the errors' own mean.
        """
        count = len(self._views) + with_level
        threshold = np.sqrt(2 * np.log(count * len(blockings) / _RISK))
        sums = np.zeros((len(blockings), 2, count))
        alone, fourths, lagged, lagged_squares = np.zeros((4, count))
        for errors in self._errors:
            scores = np.vstack([self._centred(self._views * errors), *[errors] * with_level])
            squares = np.square(scores)
            alone += squares.sum(axis=1)
            fourths += np.einsum("ij,ij->i", squares, squares)
            lagged += np.einsum("ij,ij->i", scores[:, 1:], scores[:, :-1])
            lagged_squares += np.einsum("ij,ij->i", squares[:, 1:], squares[:, :-1])
            for own, starts in zip(sums, blockings, strict=True):
                for total, terms in zip(own, (scores, squares), strict=True):
                    total += np.square(np.add.reduceat(terms, starts, axis=1), dtype=float).sum(1)
        alone += 1e-12
        effects = sums[:, 0] / alone
        # By chance an effect is about chi-squared, with the variance that random signs give it.
        freedom = alone**2 / np.maximum(sums[:, 1] - fourths, 1e-9 * alone**2)
        found = [*effects[deviate(effects * freedom, freedom) > threshold]]
        # A short series has too few blocks, so its lag-1 autocorrelation is tested too.
        if self._is_series:
            found += [*(1 + 2 * lagged / alone)[lagged > threshold * np.sqrt(lagged_squares)]]
        return float(max(found, default=1))

    def leaks(self, places: Array, reach: float) -> bool:
        """Whether the nearest neighbour errs more once the objects within reach are left out."""
        random, size = np.random.default_rng(0), len(places)
        # Whole runs, since a draw at random would leave few objects that are alike.
        known = np.flatnonzero(np.arange(size) * 8 % size < _KNOWN)
        points = self._plain_views[:, known]
        points = points / (points.std(axis=1, keepdims=True) + 1e-9)
        probes = random.permutation(len(known))[:_PROBES]
        lengths = np.square(points).sum(axis=0) + random.random(len(known), np.float32) / 100
        distances = lengths - 2 * points[:, probes].T @ points
        distances[np.arange(len(probes)), probes] = np.inf
        nearest = distances.argmin(axis=1)
        own = places[known]
        distances[np.abs(own[probes, None] - own) <= reach] = np.inf
        observed = self._response.observed[:, known]
        near, far = (
            np.abs(observed[:, probes] - observed[:, others]).sum(axis=0)
            for others in (nearest, distances.argmin(axis=1))
        )
        guessed = np.abs(observed - observed[:, random.permutation(len(known))]).sum(axis=0).mean()
        loss = Blocks().mean(far - near)
        return bool(loss.strength > _SURE and loss.value > _LEAK * guessed)


def _are_slow(views: Array) -> Array:
    """[attribute]: whether most of its variance lies between the periods."""
    starts = np.arange(0, views.shape[1], max(views.shape[1] // PERIODS, SHORTEST_BLOCK))
    means = np.add.reduceat(views, starts, axis=1) / np.diff(starts, append=views.shape[1])
    slow: Array = means.var(axis=1) > views.var(axis=1) / 2
    return slow
