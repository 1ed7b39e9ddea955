"""The one definition of "neighbours", and the float32 arithmetic that approximates it.

Scans measure in float32, in units of delta, and Euclidean distances stay squared. A pair at or
under `sure` is a pair of neighbours, and a pair over `maybe` is not. `are_neighbors` settles the
few in between, so rounding never shows in a result. Values on a coarse grid leave none between.
"""

from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import Lanes, add_square, larger, magnitude

# The first is the Euclidean norm where no value matches everything, which saves a test for NaN.
PLAIN_EUCLIDEAN, EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(4)
NO_ATTRIBUTE = -1

RADIUS = 1 << 60  # As a sum of whole terms, which the order of the attributes cannot change.
APART = RADIUS + 1


class Ruler(NamedTuple):
    """Measures pairs of objects on one set of attributes."""

    values: Array  # float64 [attribute, object]
    categorical: Array
    attributes: Array
    match_missing: bool
    limit: float  # delta with its slack
    norm: int
    sure: np.float32
    maybe: np.float32


@inlined
def shortened(ruler: Ruler, count: int) -> Ruler:
    """The ruler on its first attributes. Margins that hold for more attributes hold for fewer."""
    values, categorical, attributes, match_missing, limit, norm, sure, maybe = ruler
    return Ruler(values, categorical, attributes[:count], match_missing, limit, norm, sure, maybe)


@inlined
def exact_gap(ruler: Ruler, attribute: int, first: int, second: int) -> float:
    x, y = ruler.values[attribute, first], ruler.values[attribute, second]
    if x == y:
        return 0.0
    if x != x or y != y:
        return 0.0 if ruler.match_missing or (x != x and y != y) else np.inf
    gap: float = abs(x - y)
    return np.inf if ruler.categorical[attribute] else gap


@inlined
def exact_term(ruler: Ruler, attribute: int, first: int, second: int) -> int:
    """What an attribute adds to a pair's distance. Neighbours have at most RADIUS in all."""
    gap = exact_gap(ruler, attribute, first, second)
    if gap > ruler.limit:
        return APART
    if gap == 0 or ruler.norm == CHEBYSHEV:
        return 0
    share = gap / ruler.limit
    return int((share if ruler.norm == MANHATTAN else share * share) * RADIUS)


@inlined
def are_neighbors(
    ruler: Ruler, extra: int, first: int, second: int, without: int = NO_ATTRIBUTE
) -> bool:
    """Test a pair in float64, on the ruler's attributes with `extra` and not `without`."""
    total, count = 0, len(ruler.attributes)
    for position in range(count + (extra != NO_ATTRIBUTE)):
        attribute = ruler.attributes[position] if position < count else extra
        total += 0 if attribute == without else exact_term(ruler, attribute, first, second)
        if total > RADIUS:
            return False
    return True


@inlined
def add_gap(distance: Lanes, difference: Lanes, norm: int) -> Lanes:
    """The distance with one more attribute. A NaN difference is a match."""
    if norm == PLAIN_EUCLIDEAN:
        return add_square(distance, difference)
    if norm == CHEBYSHEV:
        return larger(magnitude(difference), distance)
    gap = larger(magnitude(difference), 0)
    return add_square(distance, gap) if norm == EUCLIDEAN else distance + gap
