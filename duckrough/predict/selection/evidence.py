"""What a gain on held-out objects is worth as evidence, where objects may be alike."""

import numpy as np

from duckrough.predict.cells import main_directions
from duckrough.predict.selection.model import HeldOutModel, Prediction
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.table.blocks import PERIODS

_TRIES = 1.0  # In nats: the price of trying two shapes, each with a slope of either sign.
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
    # A real effect also shows in the quicker movements, of which there are many.
    if len(added := new.attributes - old.attributes) <= _FEW:
        quick = sum(_quick_evidence(model, attribute, old) for attribute in added)
        # That test is a little too bold to claim by itself that anything predicts.
        found = max(found, quick if old.attributes else max(quick / 2, min(quick, gain / effect)))
    return min(found, gain)


def _quick_evidence(model: HeldOutModel, attribute: int, old: Prediction) -> float:
    blocks, observed = model.table.blocks, model.response.observed
    # Two steady trends agree in every stretch at every scale, which is one coincidence only.
    controls = [*old.estimates, blocks.axes[0].cells / model.table.size]
    shapes = (np.outer(old.errors @ view, view) for view in _views(model, attribute))
    return max(blocks.association(shape, observed, controls) for shape in shapes) ** 2 / 2 - _TRIES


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
    places, ties = tie_groups(model.table.values[attribute])
    ranks = mid_ranks(ties)[places] / len(places) - 0.5
    return list(_centred(np.array([ranks, np.square(ranks)])))


def _centred(rows: Array) -> Array:
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))
