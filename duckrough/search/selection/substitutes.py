"""Which attributes can take the place of a selected one."""

import math

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.selection.importance import Weighing

_SIGNIFICANT = 2.0  # Standard errors.
# Of the attribute's importance: a loss that never counts, and one that always does.
_SLIGHT_LOSS, _GRAVE_LOSS = 0.05, 0.5
_LEAST_LIKENESS = 0.2
_MISSES = 2  # So many failures in a row end the tries.


def substitutes(weighing: Weighing, attribute: int) -> list[int]:
    """Its copies, and then the others that do as well in its place, the most alike first."""
    model, others = weighing.model, np.array(weighing.others, np.int64)
    likeness = model.cells.likeness(attribute, model.guide.objects)
    alike = others[likeness[others] > _LEAST_LIKENESS]
    alike = alike[np.argsort(-likeness[alike], kind="stable")].tolist()
    found = [other for other in alike if model.copies.are_copies(attribute, other)]
    misses = 0
    for other in [other for other in alike if other not in found]:
        if misses == _MISSES:
            break
        if model.copies.original(other, weighing.chosen) != other:
            continue
        misses += 1
        if _is_as_good(weighing.replaced(attribute, other), weighing, attribute):
            found, misses = [*found, other], 0
    return found


def _is_as_good(terms: Array, weighing: Weighing, attribute: int) -> bool:
    """Where nothing is lost without the attribute, any other would pass a test of significance."""
    losses, importance = weighing.whole.terms - terms, weighing.losses[attribute]
    chance = _SIGNIFICANT * losses.std() / math.sqrt(len(losses))
    bearable = min(max(chance, _SLIGHT_LOSS * importance), _GRAVE_LOSS * importance)
    return bool(losses.mean() <= bearable)
