"""What was learned from the earlier objects: a points model, and sums by bin, but no object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from duckrough.drift.residuals import Residuals, Sums, levels
from duckrough.drift.snapshot import WORDS, FeatureKey, Snapshot
from duckrough.options import Options
from duckrough.predict.bins import Bins
from duckrough.predict.points.learning import Settings, held_out_totals, learn_points
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.points.model import Points
from duckrough.predict.rows import Rows
from duckrough.predict.stored.profile import LEVELS, Profile, Stretches
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.decision import NumberDecision
from duckrough.table.fit import Fit
from duckrough.table.target import Classes, Numbers

_EDGES = [2, 6, 12, *range(20, 200, 20), 187, 193, 197]  # Among a profile's quantiles.
_STRAIGHT = 3.0  # Standard deviations, beyond which a number's scale turns logarithmic.
_MOVED = 0.25  # A quarter of the values has moved: far more than sampling explains.
_OWN_LEVEL = 0.02  # The share of the objects from which an unseen category has an intercept.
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
        return self.profile.quantiles if len(self.profile.quantiles) else 0 * LEVELS

    def coded(self, cells: Array) -> Array:
        """As the profile has them. Each unseen category has a code of its own."""
        return _codes(self.words, cells) if self.is_words else cells

    def read(self, cells: Array) -> Array:
        """As the model has them: one code for all unseen categories, and numbers standardised."""
        if self.is_words:
            return self.coded(cells).clip(max=len(self.words))
        size = np.abs(self._quantiles).max() or 1.0  # Squares of the numbers may overflow.
        usual = self._quantiles / size
        usual = usual.clip(usual[2], usual[-3]) if usual[2] < usual[-3] else usual
        with np.errstate(over="ignore"):
            values = ((cells / size - usual.mean()) / (usual.std() or 1)).clip(-1e9, 1e9)
        return np.asarray(_STRAIGHT * np.arcsinh(values / _STRAIGHT))

    @property
    def edges(self) -> Array:
        """Of the bins of what `read` gives. A common number has one of its own."""
        if self.is_words:
            return np.arange(len(self.words), dtype=float)
        common = self.read(self.profile.common)
        return np.unique([*self.read(self._quantiles[_EDGES]), *common, *(common - 1e-9)])

    def novelties(self, cells: Array) -> list[Array]:
        """Where the reference has hardly seen such values, they may have any effect."""
        values, found = self.read(cells), [np.isnan(cells) & (self.profile.missing < 0.01)]
        if self.is_words:
            is_unseen = values == len(self.words)
            words, sizes = np.unique(cells[is_unseen], return_counts=True)
            found += [is_unseen, *(cells == own for own in words[sizes > _OWN_LEVEL * len(cells)])]
        else:
            low, high = self.read(self._quantiles[[2, -3]])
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
        result[is_present] = self._quantiles[(ranks * len(LEVELS)).astype(int)]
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
    inflation: Array | float = 1.0  # See `Residuals.inflation`.
    overfit: float = 0.0  # The share of the totals that held-out objects do not bear out.
    design_effect: float = 1.0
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
        totals, flags = held_out_totals(rows, workers), levels(snapshot, periods)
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
            inflation=own.inflation(bins),
        )

    @property
    def inputs(self) -> list[Feature]:
        return [self.features[at] for at in self.used]

    def values(self, snapshot: Snapshot) -> Array:
        cells = [own.read(snapshot.cells(own.key)) for own in self.inputs]
        return np.reshape(cells, (len(cells), snapshot.size))

    def _rows(self, snapshot: Snapshot) -> Rows:
        """Of numbers and codes that no source stands behind."""
        kinds = (CategoricalAttribute if own.is_words else NumericAttribute for own in self.inputs)
        fit = Fit(NumberDecision(""), {}, tuple(kind("") for kind in kinds), Options())
        truth, names = self.target.read(snapshot.decisions), [""] * len(self.target.words)
        target = Classes(truth.astype(np.int32), names) if snapshot.is_classes else Numbers(truth)
        places, counts = np.arange(snapshot.size), np.ones(snapshot.size)
        values = self.values(snapshot)
        return Rows(fit, {"": "DOUBLE"}, places, values, target, counts, snapshot.blocks)

    def likelihood(self, snapshot: Snapshot) -> Likelihood:
        """An object of a class that the reference lacks has no weight."""
        truth, width = self.target.read(snapshot.decisions), len(self.model.base)
        if not self.target.is_words:
            return Likelihood("identity", truth, np.ones(len(truth)) / self.noise)
        is_known = truth < len(self.target.words)
        return Likelihood(self.model.link, (truth * is_known).astype(int), is_known * 1.0, width)

    def residuals(self, snapshot: Snapshot, periods: Array) -> Residuals:
        novelties = (row for own in self.inputs for row in own.novelties(snapshot.cells(own.key)))
        totals, flags = self.model.totals(self.values(snapshot)), levels(snapshot, periods)
        return Residuals(self.likelihood(snapshot), totals, flags, [*novelties])

    def bins(self, snapshot: Snapshot) -> Bins:
        """The last bin of each attribute is for missing values, and the one before for unseen."""
        values = np.array([own.read(snapshot.cells(own.key)) for own in self.features])
        widths = [
            len(own.words) + 2 if own.is_words else len(own.edges) + 2 for own in self.features
        ]
        edges = [None if own.is_words else own.edges for own in self.features]
        # One more row gives each of the reference's categories a bin, whether it is here or not.
        bins = Bins.of(np.column_stack([values, np.subtract(widths, 2)]), edges)
        return bins._replace(places=bins.places[:-1])

    def signs(self, bins: Bins) -> Array:
        """[bin]: which half of its attribute's values it is in. Categories take turns by share."""
        signs = np.zeros(len(bins.keys), np.float32)
        for at, own in enumerate(self.features):
            keys, quantiles = bins.keys[bins.span(at)], own.profile.quantiles
            if own.is_words:
                sizes = np.bincount(quantiles.astype(int), minlength=len(keys))
                is_upper = np.argsort(np.argsort(-sizes, kind="stable")) % 2 == 1
            else:
                reached = np.searchsorted(own.read(quantiles), keys, "right") / len(LEVELS)
                is_upper = np.arange(len(keys)) > np.abs(reached - 0.5).argmin()
            signs[bins.span(at)] = 2 * is_upper - 1
        return signs

    def _by_class(self, other: "Reference", errors: Array) -> Array:
        """Another reference's [object, total] for the totals of this one."""
        if not self.target.is_words:
            return errors
        errors = np.hstack([-errors, errors]) if errors.shape[1] == 1 else errors
        found: Array = errors @ np.equal.outer(other.target.words, self.target.words)
        return found[:, -len(self.model.base) :]

    def uncertainty(self, total: int | None) -> float:
        """In nats for an object, if nothing predicts. A rare class has only a part of it."""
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
