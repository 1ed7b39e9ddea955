"""The attributes whose neighbourhoods predict the decision, by a greedy search."""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.predict.selection.model import HeldOutModel

_STEP_PAIRS = 1e6  # The budget of one step, in pairs of objects times candidates.
_FEWEST_CANDIDATES = 3
_PAIR_LOOKUPS = 1.5e8  # That of one look at pairs of attributes, in objects times pairs.
_PAIRS_TRIED = 3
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
    affordable = max(int(math.sqrt(_PAIR_LOOKUPS / (near.size + 300))), 2)

    def best(additions: Sequence[Sequence[int]]) -> list[int]:
        sets = [chosen]
        for added in additions:
            longer = list(chosen)
            for item in added:
                longer += [item] * model.is_new(item, longer)
            sets += [longer] * (len(longer) <= most)
        return max(sets, key=lambda own: near.merit(own) - near.price * len(own))

    while len(chosen) < most:
        model.workers.stage = f"choosing attribute {len(chosen) + 1}"
        errors = near.response.observed - near.sample_estimates(chosen)
        order = np.argsort(-cells.evidence(errors).deviations, kind="stable").tolist()
        others = [item for item in order if item not in chosen]
        found = best([[item] for item in others[:shortlist]])
        if found == chosen and others and width > 1:
            groups = [[item] for item in (*chosen, *others[:affordable])]
            groups.append([*chosen, *others][: min(max(len(chosen) + 1, 2), _LARGEST_GROUP)])
            found = best(cells.best_pairs(errors, groups, _PAIRS_TRIED, model.workers))
        if found == chosen:
            break
        chosen = found
    return chosen
