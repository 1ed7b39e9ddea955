"""The attributes whose neighbourhoods predict the decision, by a greedy search."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from duckrough.predict.selection.model import HeldOutModel
from duckrough.predict.selection.neighborhoods import PRICE

_STEP_PAIRS = 1e6  # The budget of one step, in pairs of objects times candidates.
_FEWEST_CANDIDATES = 3  # Whatever that costs, since the quick test's order is rough.
_PAIR_LOOKUPS = 7e7  # That of one look at pairs of attributes, in objects times pairs.
_LARGEST_GROUP = 4  # The halves of so many attributes make 16 cells.


def climb(model: HeldOutModel, keep: Sequence[int]) -> list[int]:
    """Proposals, some of which may be chance.

    Each step tries the attributes with which the neighbours' errors vary most. If none helps, it
    tries such pairs, since attributes that matter only together show no gain alone. The best
    few also count as one side of a pair.
    """
    near, width, chosen = model.neighborhoods, model.table.width, list(keep)
    cells, most = model.sample_cells, model.options.max_attributes or width
    shortlist = max(int(_STEP_PAIRS / max(near.size, 300) ** 2), _FEWEST_CANDIDATES)
    pairs = int(_PAIR_LOOKUPS / (near.size + 300))  # A pair's setup costs as much as 300 objects.
    affordable = width if width**2 < 2 * pairs else pairs // width

    def best(additions: Sequence[Sequence[int]]) -> list[int]:
        sets = [chosen]
        for added in additions:
            longer = list(chosen)
            for item in added:
                longer += [item] * model.is_new(item, longer)
            sets += [longer] * (len(longer) <= most)
        return max(sets, key=lambda own: near.merit(own) - PRICE * len(own))

    while len(chosen) < most:
        model.workers.stage = f"choosing attribute {len(chosen) + 1}"
        errors = near.response.observed - near.sample_estimates(chosen)
        order = np.argsort(-cells.score_tests(errors).deviations, kind="stable").tolist()
        others = [item for item in order if item not in chosen]
        new = (item for item in others if model.is_new(item, chosen))
        found = best([[item] for item in islice(new, shortlist)])
        if found == chosen and others and width > 1:
            together = [*chosen, *others][: min(max(len(chosen) + 1, 2), _LARGEST_GROUP)]
            groups = [together, *([item] for item in (*chosen, *others))]
            leading = min(1 + len(chosen) + affordable, width)
            found = best(cells.best_pairs(errors, groups, leading, model.workers))
        if found == chosen:
            break
        chosen = found
    return chosen
