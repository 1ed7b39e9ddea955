"""What `rough_select` climbs: how well the other objects predict each object's class."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.neighbor_counts import neighbor_counts
from duckrough.granulation.scans.nested import class_probabilities
from duckrough.measures.per_object import Information, information_terms
from duckrough.options import Options
from duckrough.runtime.arrays import Array, exact_sum
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

# In standard deviations.
WIDEST_RADIUS = 4.0
CATEGORY_GAP = 2.0  # As between the two values of a balanced flag.
LARGEST_GAP = 3.0  # So that a spike or a missing value does not cut an object off.

PRIOR_WEIGHT = 5.0


class Guide(ABC):
    """A set of attributes is worth the sum of its objects' terms, which is 0 for the empty set."""

    price: float  # What an attribute must add.

    @abstractmethod
    def terms(self, attributes: Sequence[int]) -> Array: ...

    @abstractmethod
    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array: ...

    def worth(self, attributes: Sequence[int]) -> float:
        return float(exact_sum(self.terms(attributes))) if attributes else 0.0

    def to_bits(self, terms: Array) -> Array:
        """The terms as log2 of an object's probability over its class's share."""
        return terms


class NestedGuide(Guide):
    """Uses all radii at once, so that dense and sparse regions each get a fitting one."""

    price = 0.3

    def __init__(self, table: DecisionTable, metric: str, workers: Workers) -> None:
        values = table.values.copy()
        for attribute in np.flatnonzero(~table.categorical):
            values[attribute] = standardized(values[attribute])
        self._space = Space(replace(table, values=values), WIDEST_RADIUS, metric, workers)
        self._caps = (
            np.where(table.categorical, CATEGORY_GAP, LARGEST_GAP) / WIDEST_RADIUS
        ).astype(np.float32)
        self._shares = (table.class_sizes / table.size)[table.labels]

    def terms(self, attributes: Sequence[int]) -> Array:
        terms: Array = self._terms(attributes, [NO_ATTRIBUTE])[0]
        return terms

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        return exact_sum(self._terms(chosen, candidates))

    def to_bits(self, terms: Array) -> Array:
        bits: Array = 2 * np.log2(np.maximum(1 + terms / (2 * np.sqrt(self._shares)), 1e-9))
        return bits

    def _terms(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        # A root, unlike a logarithm, lets no single mislabelled object outweigh many others.
        probabilities = class_probabilities(
            self._space, self._caps, chosen, candidates, PRIOR_WEIGHT
        )
        terms: Array = 2 * (np.sqrt(probabilities) - np.sqrt(self._shares))
        return terms


class RadiusGuide(Guide):
    """`information` at the radius that the user gave, in bits."""

    price = 3.0

    def __init__(self, space: Space) -> None:
        self._information = Information(space, Options())

    def terms(self, attributes: Sequence[int]) -> Array:
        table = self._information.table
        neighbors, same_class = neighbor_counts(self._information.space, attributes)
        return information_terms(
            neighbors, same_class, (table.class_sizes / table.size)[table.labels]
        )

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        return np.array(self._information.additions(chosen, candidates))


def standardized(values: Array) -> Array:
    """Unit variance, after long tails were drawn in so that they do not flatten the rest."""
    present = np.sort(values[~np.isnan(values)])
    if not len(present) or present[0] == present[-1]:
        return values * 0
    low, middle, high = np.quantile(present / 2, [0.05, 0.5, 0.95])
    spread = (high - low) or present[-1] / 2 - present[0] / 2
    values, present = ((half - middle) / spread for half in (values / 2, present / 2))
    values, present = (
        offset / np.sqrt(np.sqrt(1 + np.minimum(np.abs(offset), 1e100) ** 2))
        for offset in (values, present)
    )
    result: Array = values / present.std()
    return result
