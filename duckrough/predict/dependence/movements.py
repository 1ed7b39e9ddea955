"""A real effect also shows in the quick movements of a series, which outnumber its episodes."""

from collections.abc import Sequence

import numpy as np

from duckrough.predict.response import Response
from duckrough.predict.rows import Rows
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups

_TRIES = 1.0  # In nats: the price of trying two shapes, each with a slope of either sign.
_RISK = 0.05  # That the best of the attributes passes, though none is related.


def slope_and_bend(values: Array) -> list[Array]:
    """Two views of an attribute as [object], about 0."""
    places, ties = tie_groups(values)
    ranks = mid_ranks(ties)[places] / len(places) - 0.5
    return [own - own.mean() for own in (ranks, np.square(ranks))]


def quick_evidence(response: Response, views: Sequence[Array], estimates: Array) -> float:
    """In nats: how surely the decision moves with a view, beyond [channel, object] `estimates`."""
    blocks, observed = response.blocks, response.observed
    controls = [*estimates, *blocks.axes[0].trends]
    shapes = (np.outer((observed - estimates) @ view, view) for view in views)
    return max(blocks.association(shape, observed, controls) for shape in shapes) ** 2 / 2 - _TRIES


def moves_with_an_attribute(rows: Rows) -> bool:
    """Held-out answers often hide that, as they stand still beyond the range that was learned."""
    if not any(axis.is_time for axis in rows.blocks.axes):
        return False
    response, bar = Response.of(rows.target, rows.blocks), np.log(len(rows.values) / _RISK)
    usual = np.repeat(response.priors[:, None], rows.size, axis=1)
    return any(quick_evidence(response, slope_and_bend(own), usual) > bar for own in rows.values)
