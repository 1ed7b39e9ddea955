"""Draws a random sample of the conflicts without a scan, from all pairs of different classes."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs

_PICKS_PER_PART = 100_000


def draw_sample(space: Space, attributes: Sequence[int], rate: float) -> ConflictList:
    """Each conflict is drawn a Poisson number of times, `rate` on average, and on its own."""
    table = space.table
    order = np.argsort(table.labels.astype(np.min_scalar_type(len(table.classes))), kind="stable")
    enemies = np.repeat(np.cumsum(table.class_sizes) - table.class_sizes, table.class_sizes)
    parts = int(table.enemy_pairs * rate / _PICKS_PER_PART) + 1

    def draw(part: int) -> PairBuffer:
        random = np.random.default_rng()  # A fresh seed, so that no table can be made to suit it.
        earlier = enemies[part::parts]  # Each object picks among those of the earlier classes.
        picks = random.poisson(earlier * rate)
        picked = empty_pairs(size := int(picks.sum()))
        picked.first[:size], picked.distance[:size] = order[part::parts].repeat(picks), 0
        picked.second[:size] = order[(random.random(size) * earlier.repeat(picks)).astype(np.intp)]
        return ConflictList(space, (), [picked]).narrowed(attributes).parts[0]

    drawn = space.workers.each(draw, parts, 50 * _PICKS_PER_PART * parts)
    return ConflictList(space, tuple(attributes), drawn, rate)
