"""What a gain on held-out objects is worth as evidence, where objects may be alike."""

import numpy as np

from duckrough.predict.cells import main_directions
from duckrough.predict.dependence.movements import quick_evidence, slope_and_bend
from duckrough.predict.selection.model import HeldOutModel, Prediction
from duckrough.runtime.arrays import Array
from duckrough.table.blocks import PERIODS

_FEW = 3  # Among more new attributes, the quick movements of one are lost.
_FEWEST_INDEPENDENT = 8  # The objects that the slowest series is worth.


def evidence(model: HeldOutModel, old: Prediction, new: Prediction) -> float:
    """The nats that a prediction gains on one with fewer attributes, over their design effect."""
    blocks, gain = model.table.blocks, new.nats - old.nats
    if blocks.are_independent or gain <= 0:
        return gain
    change = new.estimates - old.estimates
    effect = blocks.design_effect(_centred((change * new.errors).sum(axis=0)[None]))
    if not blocks.axes[0].is_time:
        return gain / effect
    # Two series that outlast their periods agree for long by chance, which sums by period miss.
    errors, changes = (blocks.design_effect(_centred(own)) for own in (old.errors, change))
    lasting = 2 * errors * min(errors, changes) * PERIODS / model.table.size
    if old.attributes:  # Beside a real cause, a trend that holds on every fold is believed.
        lasting = min(lasting, model.table.size / _FEWEST_INDEPENDENT)
    found = gain / max(effect, lasting)
    if len(added := new.attributes - old.attributes) <= _FEW:
        views = (_views(model, attribute) for attribute in added)
        quick = sum(quick_evidence(model.response, own, old.estimates) for own in views)
        # That test is a little too bold to claim by itself that anything predicts.
        found = max(found, quick if old.attributes else max(quick / 2, min(quick, gain / effect)))
    return min(found, gain)


def intraclass_correlation(model: HeldOutModel, prediction: Prediction) -> float:
    """The share of its errors that whole blocks have in common."""
    blocks = model.table.blocks
    sizes = max(axis.sizes @ axis.sizes for axis in blocks.axes) / model.table.size
    return float((blocks.design_effect(_centred(prediction.errors)) - 1) / max(sizes - 1, 1))


def _views(model: HeldOutModel, attribute: int) -> list[Array]:
    """[object], about 0: what other blocks say of a category, or else a slope and a bend."""
    if model.table.categorical[attribute]:
        return [
            main_directions(model.predict([attribute]).estimates - model.predict([]).estimates)[0]
        ]
    return slope_and_bend(model.table.values[attribute])


def _centred(rows: Array) -> Array:
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))
