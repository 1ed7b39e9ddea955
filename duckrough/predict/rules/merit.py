"""The best comparison to add to a rule.

Each row has a gain: positive if the rule should cover it, and negative if it should not.
"""

import numpy as np

from duckrough.conditions.rule import Comparison
from duckrough.predict.bins import add_row
from duckrough.predict.comparisons import ComparisonSearch
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel

SLACK = 1e-6  # A smaller gain is rounding.


def best_comparison(
    search: ComparisonSearch, rows: Array, gains: Array, by_purity: bool
) -> Comparison | None:
    """Of those that keep a wanted row and lose an unwanted one, the best comparison.

    It has the highest sum of gains, or `by_purity` the highest information gain (Quinlan's FOIL),
    which looks ahead to the comparisons that may follow.
    """
    histogram = np.zeros((len(search.bins.keys), 2))
    total, total_wanted = _fill(search.bins.places, rows, gains, histogram)
    if not 0 < total_wanted < total:
        return None
    share = total_wanted / total if by_purity else 0.5  # Of wanted rows, from which a bin gains.

    def leaning(sums: Array) -> Array:
        return np.asarray(sums[:, 1] - share * sums[:, 0])

    def merit(sums: Array) -> Array:
        weights, wanted = sums.T
        is_useful = (wanted > SLACK) & (weights - wanted < total - total_wanted - SLACK)
        if not by_purity:
            return np.where(is_useful, 2 * wanted - weights, -np.inf)
        purity = np.maximum(wanted, SLACK) / np.maximum(share * weights, SLACK)
        return np.where(is_useful, wanted * np.log(purity), -np.inf)

    return next((found for _, found in search.ranked(histogram, merit, leaning)), None)


@kernel
def _fill(places: Array, rows: Array, gains: Array, histogram: Array) -> tuple[float, float]:
    """By bin and in all: the weight of the rows, and that of the wanted ones."""
    total = wanted = 0.0
    for row in rows:
        total, wanted = total + abs(gains[row]), wanted + max(gains[row], 0.0)
        add_row(places, row, np.uint64(gains[row] > 0), abs(gains[row]), histogram)
    for sums in histogram:  # One addition for each row and attribute is quicker than two.
        sums[0] += sums[1]
    return total, wanted
