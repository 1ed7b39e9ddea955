"""What a gain on held-out objects is worth as evidence, where objects may be alike."""

from collections.abc import Iterator

import numpy as np

from duckrough.predict.selection.model import Model, Prediction
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.table.blocks import PERIODS


def evidence(model: Model, old: Prediction, new: Prediction) -> float:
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
    found = gain / max(effect, 2 * errors * min(errors, changes) * PERIODS / model.table.size)
    # A real effect also shows in the quicker movements, of which there are many.
    if len(added := new.attributes - old.attributes) == 1:
        # Two steady trends agree in every stretch at every scale, which is one coincidence only.
        controls = [*old.estimates, blocks.axes[0].cells / model.table.size]
        for shape in _shapes(model, min(added), old.errors):
            quick = blocks.association(shape, model.response.observed, controls)
            found = max(found, quick**2 / 2)
    return min(found, gain if old.attributes else gain / effect)


def likeness(model: Model, prediction: Prediction) -> float:
    """The share of its errors that whole blocks have in common: their intraclass correlation."""
    blocks = model.table.blocks
    sizes = max(axis.sizes @ axis.sizes for axis in blocks.axes) / model.table.size
    return float((blocks.design_effect(_centred(prediction.errors)) - 1) / max(sizes - 1, 1))


def _shapes(model: Model, attribute: int, errors: Array) -> Iterator[Array]:
    """[channel, object]: effects that owe nothing to the other attributes."""
    yield model.predict([attribute]).estimates - model.predict([]).estimates
    if not model.table.categorical[attribute]:
        places, ties = tie_groups(model.table.values[attribute])
        ranks = mid_ranks(ties)[places] / len(places) - 0.5
        yield np.outer(errors @ ranks, ranks)


def _centred(rows: Array) -> Array:
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))
