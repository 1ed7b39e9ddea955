"""What was learned from the earlier objects: a points model, and sums by bin, but no object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from duckrough.drift.residuals import Residuals, Sums, intercepts
from duckrough.drift.snapshot import WORDS, FeatureKey, Snapshot
from duckrough.options import Options
from duckrough.predict.bins import Bins
from duckrough.predict.points.learning import Settings, held_out_totals, learn_points
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.points.model import Points
from duckrough.predict.rows import Rows
from duckrough.predict.standardizer import standardized
from duckrough.predict.stored.profile import RANKS, Profile, Stretches
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.decision import NumberDecision
from duckrough.table.fit import Fit
from duckrough.table.target import Classes, Numbers

# The bins end at these of a profile's 200 quantiles: the deciles, and 1%, 3% and 6% from each end.
_EDGES = [2, 6, 12, *range(20, 200, 20), 187, 193, 197]
_MOVED = 0.25  # A quarter of the values has moved: far more than sampling explains.
_HARDLY_SEEN = 0.01  # A share of the objects, too small to have shown what such values do.
_OWN_INTERCEPT = 0.02  # An unseen category with this share has one, so there are at most 50.
_LEAST_NOISE = 0.01  # Of the variance. Else a perfect fit would make any error an alert.


class Feature(NamedTuple):
    """An attribute or the decision, as the reference knows it."""

    key: FeatureKey
    profile: Profile
    words: Array  # The hashes of the categories, in ascending order.

    @classmethod
    def of(cls, key: FeatureKey, cells: Array, orders: Sequence[Stretches]) -> "Feature":
        if key.form != WORDS:
            return cls(key, Profile.of(0, cells, 0.0, orders), np.empty(0))
        words = np.unique(cells[~np.isnan(cells)])
        return cls(key, Profile.of(0, _codes(words, cells), None, orders), words)

    @property
    def is_words(self) -> bool:
        return self.key.form == WORDS

    @property
    def _quantiles(self) -> Array:
        return self.profile.quantiles if len(self.profile.quantiles) else 0 * RANKS

    def coded(self, cells: Array) -> Array:
        """As the profile has them. Each unseen category has a code of its own."""
        return _codes(self.words, cells) if self.is_words else cells

    def read(self, cells: Array) -> Array:
        """As the model has them: with one code for all unseen categories."""
        return self.coded(cells).clip(max=len(self.words)) if self.is_words else cells

    def standardized(self, numbers: Array) -> Array:
        return standardized(numbers, self._quantiles)

    @property
    def edges(self) -> Array:
        """The greatest value of each bin. Each category, and each common number, has its own."""
        if self.is_words:
            return np.arange(len(self.words), dtype=float)
        common = self.profile.common
        return np.unique([*self._quantiles[_EDGES], *common, *np.nextafter(common, -np.inf)])

    def signs(self, keys: Array) -> Array:
        """[bin]: -1 or 1, for two halves of the objects. Categories take turns by their size."""
        quantiles = self.profile.quantiles
        if self.is_words:
            sizes = np.bincount(quantiles.astype(int), minlength=len(keys))
            return np.argsort(np.argsort(-sizes, kind="stable")) % 2 * 2 - 1
        reached = np.searchsorted(quantiles, keys, "right") / len(RANKS)
        return np.where(np.arange(len(keys)) > np.abs(reached - 0.5).argmin(), 1, -1)

    def novelties(self, cells: Array) -> list[Array]:
        """Regressors for the values that the reference has hardly seen, which may do anything."""
        found = [np.isnan(cells) & (self.profile.missing < _HARDLY_SEEN)]
        if self.is_words:
            is_unseen = self.read(cells) == len(self.words)
            words, sizes = np.unique(cells[is_unseen], return_counts=True)
            frequent = words[sizes > _OWN_INTERCEPT * len(cells)]
            found += [is_unseen, *(cells == own for own in frequent)]
        else:
            values = self.standardized(np.append(cells, self._quantiles[[_EDGES[0], _EDGES[-1]]]))
            values, (low, high) = values[:-2], values[-2:]
            beyond = np.fmax(low - values, 0), np.fmax(values - high, 0)
            found += [*beyond, *(own > 0 for own in beyond)]
        return [own for own in found if own.any()]

    def has_moved(self, cells: Array) -> bool:
        if self.is_words:
            return bool(np.mean(self.read(cells) == len(self.words)) > 1 - _MOVED)
        return self.profile.distance(cells) > _MOVED

    def moved_back(self, cells: Array) -> Array:
        """Numbers in the same order, but distributed as the reference's were."""
        result, is_present = cells.copy(), ~np.isnan(cells)
        places, sizes = tie_groups(cells[is_present])
        ranks = mid_ranks(sizes)[places] / len(places)
        result[is_present] = self._quantiles[(ranks * len(RANKS)).astype(int)]
        return result


@dataclass(frozen=True)
class Reference:
    features: list[Feature]
    used: list[int]  # The positions of those that the model uses.
    selected: int  # How many of the first `used` belong to selected columns.
    target: Feature
    model: Points
    size: int  # The objects that it was learned from.
    noise: float = 1.0  # A number's residual variance on held-out objects.
    overfit: float = 0.0  # The share of the totals that held-out objects do not bear out.
    design_effect: float = 1.0  # The factor by which blocks of alike objects raise a variance.
    sums: Sums | None = None  # Of the objects' residuals.
    # After an alert: of their residuals under the earlier reference, which show that change.
    reported: Sums | None = None

    @classmethod
    def learn(
        cls,
        snapshot: Snapshot,
        selected: Sequence[str],
        periods: Array,
        workers: Workers,
        earlier: "Reference | None" = None,
    ) -> "Reference":
        """The objects are in the source's order. `periods` has a number for each, such as a day."""
        orders = Stretches.along(snapshot.size, snapshot.blocks)
        features = [Feature.of(key, cells, orders) for key, cells in snapshot.values.items()]
        used = [at for at, own in enumerate(features) if own.key.column in selected]
        target = Feature.of(FeatureKey("", WORDS * snapshot.is_classes), snapshot.decisions, orders)
        nothing = Points("identity", np.zeros(1), (), 0)
        blank = cls(features, used, len(used), target, nothing, snapshot.size)
        bins = blank.bins(snapshot)
        while True:
            rows = blank._rows(snapshot)
            model = replace(learn_points(rows, workers, Settings()), ends=None)
            blank = replace(blank, model=model)
            own = blank.residuals(snapshot, periods)
            # A slow column may be too unsure to select, and still explain much within each period.
            overlooked = own.most_telling(bins, blank.used)
            if snapshot.blocks.are_independent or overlooked is None:
                break
            blank = replace(blank, used=[*blank.used, overlooked])
        totals, flags = held_out_totals(rows, workers), intercepts(snapshot, periods)
        unseen = Residuals(blank.likelihood(snapshot), totals, flags)
        if not snapshot.is_classes:
            blank = replace(blank, noise=max(float(np.mean(unseen.raw**2)), _LEAST_NOISE))
            own = blank.residuals(snapshot, periods)
        score, information = unseen.along(unseen.totals)
        products = (own.errors * own.totals).T
        reported = None
        if earlier is not None:
            errors = earlier.residuals(snapshot, periods).errors
            reported = Sums.of(bins, blank.signs(bins), own, blank._by_class(earlier, errors))
        return replace(
            blank,
            overfit=float(np.clip(-score.sum() / information, 0, 1)),
            design_effect=snapshot.blocks.design_effect(products - products.mean(1, keepdims=True)),
            sums=Sums.of(bins, blank.signs(bins), own, own.errors),
            reported=reported,
        )

    @property
    def inputs(self) -> list[Feature]:
        return [self.features[at] for at in self.used]

    def values(self, snapshot: Snapshot) -> Array:
        cells = [own.read(snapshot.cells(own.key)) for own in self.inputs]
        return np.reshape(cells, (len(cells), snapshot.size))

    def _rows(self, snapshot: Snapshot) -> Rows:
        """For the learner of the points, under a fit that only says which inputs are numbers."""
        kinds = (CategoricalAttribute if own.is_words else NumericAttribute for own in self.inputs)
        fit = Fit(NumberDecision(""), {}, tuple(kind("") for kind in kinds), Options())
        truth, names = self.likelihood(snapshot).truth, [""] * len(self.target.words)
        target = Classes(truth.astype(np.int32), names) if snapshot.is_classes else Numbers(truth)
        places, counts = np.arange(snapshot.size), np.ones(snapshot.size)
        values = self.values(snapshot)
        return Rows(fit, {"": "DOUBLE"}, places, values, target, counts, snapshot.blocks)

    def likelihood(self, snapshot: Snapshot) -> Likelihood:
        """An object of a class that the reference lacks has no weight."""
        decisions, width = snapshot.decisions, len(self.model.base)
        if not self.target.is_words:
            weights = np.ones(snapshot.size) / self.noise
            return Likelihood("identity", self.target.standardized(decisions), weights)
        codes = self.target.read(decisions)
        is_known = codes < len(self.target.words)
        return Likelihood(self.model.link, (codes * is_known).astype(int), is_known * 1.0, width)

    def residuals(self, snapshot: Snapshot, periods: Array) -> Residuals:
        novelties = (row for own in self.inputs for row in own.novelties(snapshot.cells(own.key)))
        totals, flags = self.model.totals(self.values(snapshot)), intercepts(snapshot, periods)
        return Residuals(self.likelihood(snapshot), totals, flags, [*novelties])

    def bins(self, snapshot: Snapshot) -> Bins:
        """After the categories comes a bin for the unseen ones, and then that of missing."""
        values = np.array([own.read(snapshot.cells(own.key)) for own in self.features])
        bins = Bins.of(values, [own.edges for own in self.features])
        return bins._replace(categorical=np.array([own.is_words for own in self.features]))

    def signs(self, bins: Bins) -> Array:
        """[bin]: the half of its attribute that it is in, or 0 for the missing values."""
        signs = np.zeros(len(bins.keys), np.float32)
        for at, own in enumerate(self.features):
            signs[bins.span(at)] = own.signs(bins.keys[bins.span(at)])
        return signs

    def _by_class(self, other: "Reference", errors: Array) -> Array:
        """Errors as [object, total] under another reference, which may have other classes."""
        if not self.target.is_words:
            return errors
        errors = np.hstack([-errors, errors]) if errors.shape[1] == 1 else errors
        found: Array = errors @ np.equal.outer(other.target.words, self.target.words)
        return found[:, -len(self.model.base) :]

    def uncertainty(self, total: int | None) -> float:
        """The decision's entropy, in nats. A rare class has at most four times its own part."""
        if not self.target.is_words:
            return 0.5 / self.noise
        shares = np.bincount(self.target.profile.quantiles.astype(int)) + 0.5
        shares = np.append(shares, np.full(len(self.target.words) - len(shares), 0.5))
        parts = -(shares := shares / shares.sum()) * np.log(shares)
        return float(min(parts.sum(), math.inf if total is None else 4 * parts[total]))


def _codes(words: Array, cells: Array) -> Array:
    distinct, places = np.unique(cells, return_inverse=True)
    is_known = np.isin(distinct, words)
    codes = np.where(
        is_known, np.searchsorted(words, distinct), len(words) - 1 + np.cumsum(~is_known)
    )
    return np.where(np.isnan(cells), np.nan, codes[places])
