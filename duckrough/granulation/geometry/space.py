"""A decision table at one delta and metric, with the narrow copies that the scans read."""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.granulation.geometry import ruler
from duckrough.granulation.geometry.layers import layer_keys
from duckrough.granulation.geometry.ruler import Ruler
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

NEIGHBOR_SLACK = 1e-9
NORMS = {"euclidean": ruler.EUCLIDEAN, "manhattan": ruler.MANHATTAN, "chebyshev": ruler.CHEBYSHEV}

_ROUNDING = 2.0**-24  # The most that one step in float32 errs by, as a share of its result.
_APART = 2.0  # In units of delta, any gap over 1 is as good as an infinite one.
_WIDEST_PLAIN_RANGE = 1000.0  # In deltas. On a wider one, float32 leaves many pairs in doubt.
_SAMPLED_PAIRS = 256  # Enough to tell a share to within a few percent.
_MOST_STEPS = 100  # To a delta. On a finer grid, float32 cannot tell delta from the next distance.


class Space:
    """`coordinates[attribute]` holds float32 values from 0 up, in units of delta.

    Categories and missing values become points that are far enough apart, so the scans know
    only numbers. A missing value that matches anything stays NaN.
    """

    def __init__(self, table: DecisionTable, delta: float, metric: str, workers: Workers) -> None:
        self.table = table
        self.workers = workers
        self.delta, self.limit = delta, delta * (1 + NEIGHBOR_SLACK)
        self.metric = metric
        self.coordinates = aligned_empty(table.values.shape, np.float32)
        self.extents = np.empty(table.width)
        self._errors = [0.0] * table.width
        self._steps = [0] * table.width  # To one delta, if all values lie on such a grid.
        self._wild: set[int] = set()  # The attributes that have a value that matches anything.
        workers.each(self._place, table.width, 4 * table.values.size * (table.size > 10_000))

    @lazy_property
    def layers(self) -> Array:
        """Each object's layer key, on all attributes."""
        keys: Array = self.layers_on(range(self.table.width))[0]
        return keys

    @lazy_property
    def sampled_gaps(self) -> Array:
        """[attribute, pair] for some random pairs, in different classes if there are such."""
        labels, random = self.table.labels, np.random.default_rng(0)
        first, second = random.integers(len(labels), size=(2, 8 * _SAMPLED_PAIRS))
        kept = np.argsort(labels[first] == labels[second], kind="stable")[:_SAMPLED_PAIRS]
        gaps = self.coordinates[:, first[kept]] - self.coordinates[:, second[kept]]
        sampled: Array = np.nan_to_num(gaps.astype(float)).clip(-_APART, _APART)
        return sampled

    def layers_on(self, *subsets: Sequence[int]) -> Array:
        """[subset of the attributes, object]"""
        return layer_keys(self.table, subsets, self.delta, self.metric, self.workers)

    def ruler(self, attributes: Sequence[int], candidates: Sequence[int] = ()) -> Ruler:
        """A ruler whose margins also hold with any one of the candidates added."""
        errors = [self._errors[attribute] for attribute in attributes]
        errors.append(max((self._errors[attribute] for attribute in candidates), default=0.0))
        norm = NORMS[self.metric]
        if norm == ruler.EUCLIDEAN:
            margin = (1 + math.hypot(*errors)) ** 2 - 1
            norm = (
                ruler.PLAIN_EUCLIDEAN if self._wild.isdisjoint([*attributes, *candidates]) else norm
            )
        else:
            margin = sum(errors)
        # Each attribute rounds once as it is added. The gaps and the limits round under 8 times.
        margin += (1 + margin) * (len(attributes) + 8) * _ROUNDING
        table = self.table
        # On a grid, many pairs are exactly delta apart, but none is only just further.
        steps = math.lcm(*map(self._steps.__getitem__, [*attributes, *candidates]))
        is_clear = 0 < steps <= _MOST_STEPS and 2 * margin * steps**2 < 1
        sure, maybe = np.float32(1 + margin if is_clear else 1 - margin), np.float32(1 + margin)
        return Ruler(
            table.values,
            table.categorical,
            np.array(attributes, np.int64),
            table.match_missing,
            self.limit,
            norm,
            sure,
            maybe,
        )

    def _place(self, attribute: int) -> None:
        values, placed = self.table.values[attribute], self.coordinates[attribute]
        unit = self.limit
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        span = max(float(high) - float(low), 0.0)
        is_discrete = self.table.categorical[attribute] or unit == 0
        if is_discrete and span <= len(values) and self.table.categorical[attribute]:
            unit = 1 / _APART
        elif is_discrete or not span / unit <= _WIDEST_PLAIN_RANGE:
            values = _close_gaps(values, 0.0 if is_discrete else unit)
            low, span, unit = 0.0, np.fmax.reduce(values, initial=0.0), 1.0
        else:
            self._steps[attribute] = _grid_steps(values, low, self.delta, self.table.width)
        self._steps[attribute] |= bool(is_discrete)
        extent = span / unit
        missing = np.nan if self.table.match_missing else extent + _APART
        has_missing = _narrow(values, low, unit, missing, placed)
        if has_missing and self.table.match_missing:
            self._wild.add(attribute)
        self.extents[attribute] = extent + _APART * has_missing
        # Both ends of a gap are off by half a step of float32, and by a little from float64.
        error = 1.01 * float(np.spacing(np.float32(extent)))
        self._errors[attribute] = 0.0 if is_discrete and extent < 2**24 else error


def _close_gaps(values: Array, limit: float) -> Array:
    """Shorten the gaps that no neighbourhood spans, so that float32 keeps the ones that matter."""
    distinct, position = np.unique(values, return_inverse=True)
    with np.errstate(all="ignore"):
        gaps = np.minimum(np.diff(distinct) / limit, _APART)
    placed: Array = np.concatenate([distinct[:1] * 0, np.cumsum(gaps)])[position]
    return placed


@kernel
def _grid_steps(values: Array, low: float, delta: float, width: int) -> int:
    """The fewest steps to a delta of a grid that holds all values, or 0."""
    steps, tolerance = 1, NEIGHBOR_SLACK / (10 * width)  # The slack covers that on all attributes.
    for value in values:
        place, fewest = (value - low) / delta, steps
        while abs(place * steps - np.rint(place * steps)) > (tolerance - place * 2.0**-51) * steps:
            steps += fewest
            if steps > _MOST_STEPS:
                return 0
    return steps


@kernel
def _narrow(values: Array, low: float, unit: float, missing: float, placed: Array) -> bool:
    missing_count = 0
    for index in range(len(values)):
        value = values[index]
        missing_count += value != value
        placed[index] = (value - low) / unit if value == value else missing
    return missing_count > 0
