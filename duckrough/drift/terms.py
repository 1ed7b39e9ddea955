"""What a reference knows of one attribute, and the features that a regression makes of it."""

from dataclasses import dataclass

import numpy as np

from duckrough.drift.snapshot import WORDS, Key
from duckrough.runtime.arrays import Array, mid_ranks

_LEVELS = np.linspace(0.01, 0.99, 21)
_STRAIGHT = 3.0  # Standard deviations, beyond which a number's scale turns logarithmic.
_MOVED = 0.25
_SMALLEST_CATEGORY = 5
_MOST_CATEGORIES, _MOST_IF_UNSELECTED, _SPARE_CATEGORIES = 24, 4, 3
PROBES = 2  # A term's first features, along which a change in its effect is looked for.


@dataclass(frozen=True)
class Term:
    key: Key
    is_selected: bool
    center: float
    spread: float
    marks: list[float]  # A number's quantiles, standardised and rounded, or the commonest words.
    # The largest share, in any stretch of the objects, of missing values and of any one value.
    missing: float
    repeated: float

    @classmethod
    def of(cls, key: Key, is_selected: bool, cells: Array, stretches: Array) -> "Term":
        parts = [cells[stretches == stretch] for stretch in np.unique(stretches)]
        missing, repeated = np.max([idle_shares(part) for part in parts], axis=0).tolist()
        present = cells[~np.isnan(cells)]
        if key.form == WORDS:
            words = commonest(present, _MOST_CATEGORIES if is_selected else _MOST_IF_UNSELECTED)
            return cls(key, is_selected, 0.0, 1.0, words, missing, repeated)
        present = present if len(present) else np.zeros(1)
        quantiles = np.quantile(present, _LEVELS)
        size = float(np.abs(present).max()) or 1.0  # Squares of the numbers may overflow.
        inner = present.clip(quantiles[0], quantiles[-1]) if np.ptp(quantiles) else present
        center, spread = (inner / size).mean() * size, (inner / size).std() * size or 1.0
        marks = ((quantiles - center) / spread).round(2).tolist()
        return cls(key, is_selected, float(center), float(spread), marks, missing, repeated)

    def standardized(self, cells: Array) -> Array:
        return _compressed((cells - self.center) / self.spread)

    def features(self, cells: Array) -> list[Array]:
        """Some are for values that the reference lacks, so that those may have any effect."""
        is_missing = np.isnan(cells)
        if self.key.form == WORDS:
            spare = commonest(cells[~is_missing & ~np.isin(cells, self.marks)], _SPARE_CATEGORIES)
            known = _padded(self.marks, PROBES)
            words = [*known, *_padded(spare, _SPARE_CATEGORIES)]
            return [*(cells == word for word in words), is_missing]
        values = np.nan_to_num(self.standardized(cells))
        low, lower, middle, upper, high = _compressed(np.array(self.marks[::5]))
        inner = values.clip(low, high)
        bends = [lower - inner, inner - upper] if self.is_selected else []
        hinges = (np.maximum(side, 0) for side in (*bends, low - values, values - high))
        return [inner, np.abs(inner - middle), *hinges, is_missing]

    def distance(self, cells: Array) -> float:
        """How far the values have moved: the largest difference of a share, as Kolmogorov's."""
        present = cells[~np.isnan(cells)]
        if not len(present) or self.missing == 1:
            return float(len(present) > 0)
        if self.key.form == WORDS:
            return float(bool(self.marks) and not np.isin(present, self.marks).any())
        ordered = np.sort(present - self.center) / self.spread
        below, up_to = (
            np.searchsorted(ordered, np.add(self.marks, rounding)) / len(ordered)
            for rounding in (-0.01, 0.01)
        )
        return float(np.maximum(below - _LEVELS, _LEVELS - up_to).max())

    def has_moved(self, cells: Array) -> bool:
        return self.distance(cells) > _MOVED

    def moved_back(self, cells: Array) -> Array:
        """Numbers in the same order, but distributed as the reference's were."""
        result, is_present = cells.copy(), ~np.isnan(cells)
        _, places, sizes = np.unique(cells[is_present], return_inverse=True, return_counts=True)
        ranks = mid_ranks(sizes)[places] / len(places)
        result[is_present] = np.interp(ranks, _LEVELS, self.marks) * self.spread + self.center
        return result


def idle_shares(cells: Array) -> tuple[float, float]:
    """Of the cells that are missing, and of those that have the commonest value."""
    sizes = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
    return 1 - sizes.sum() / len(cells), sizes.max(initial=0) / len(cells)


def commonest(cells: Array, count: int) -> list[float]:
    values, sizes = np.unique(cells, return_counts=True)
    order = np.argsort(-sizes, kind="stable")[:count]
    found: list[float] = values[order[sizes[order] >= _SMALLEST_CATEGORY]].tolist()
    return found


def _padded(words: list[float], count: int) -> list[float]:
    return words + [-1.0] * (count - len(words))


def _compressed(values: Array) -> Array:
    result: Array = _STRAIGHT * np.arcsinh(values.clip(-1e9, 1e9) / _STRAIGHT)
    return result
