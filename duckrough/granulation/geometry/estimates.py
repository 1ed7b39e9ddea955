"""What a few tiles and objects tell of a scan's work, before it runs."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, with_layers
from duckrough.runtime.arrays import Array
from duckrough.runtime.lanes import WIDTH

_SAMPLED_OBJECTS = 100  # Enough to tell a share to within a few percent.
# Tiles that each object meets. In a shorter scan, computing the keys costs more than a tenth.
_FEWEST_STEPS_FOR_LAYERS = 200


def gaps_to_boxes(space: Space, attributes: Sequence[int], tiles: Tiles) -> tuple[Array, Array]:
    """[tile, attribute, object] of a sample: the gaps to the near and the far side of a box."""
    groups, slots = np.divmod(np.linspace(0, len(tiles.sizes) - 1, WIDTH).astype(int), WIDTH)
    points = space.coordinates[list(attributes), :: space.table.size // _SAMPLED_OBJECTS + 1]
    below = tiles.low[groups, :, slots, None] - points
    above = points - tiles.high[groups, :, slots, None]
    return np.fmax(np.maximum(below, above), 0), np.fmax(-np.minimum(below, above), 0)


def share_within(space: Space, gaps: Array) -> float:
    order = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[space.metric]
    return float((np.linalg.norm(gaps, order, axis=1) <= 1).mean())


def layered_if_cheap(space: Space, attributes: Sequence[int], tiles: Tiles) -> Tiles:
    """A search's scans have keys only on all attributes: each subset would need a query."""
    count = len(tiles.sizes)
    if len(attributes) < space.table.width or count < _FEWEST_STEPS_FOR_LAYERS:
        return tiles
    # An object meets the tiles whose boxes it is near. To find those costs a step for 128 tiles.
    near = share_within(space, gaps_to_boxes(space, attributes, tiles)[0])
    is_cheap = count * (near + 1 / 128) >= _FEWEST_STEPS_FOR_LAYERS
    return with_layers(tiles, space.layers) if is_cheap else tiles
