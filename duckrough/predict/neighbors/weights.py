"""Learns how much each attribute weighs in the distance.

As in neighbourhood component analysis (Goldberger et al.), each object is predicted by others,
with a vote that falls exponentially with their distance, and the weights descend that loss.
"""

import numpy as np

from duckrough.predict.neighbors.distance import Placed
from duckrough.predict.neighbors.nearest import capped
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, Lanes, item, load, magnitude, repeat, store
from duckrough.table.target import Classes, Target

_STEPS = 60  # The first half find the weights, and the mean of the second evens out the noise.
_VOTERS, _ANCHORS = 512, 64  # Each step predicts the first of its voters by all of them.
_RATE = 0.15  # The share by which a step moves a weight, so that half of them can move it 50-fold.
_FIRST_TOTAL = 3.0  # Of all weights. A near object then has some times the vote of a usual one.
# Each step hides this share of the attributes, so that none is relied on alone.
_HIDDEN = 0.2
# The lasso and ridge penalties, over the root of the number of objects. They drive noise to 0.
_PRICE, _SQUARE_PRICE = 0.03, 0.05
_LABEL_DOUBT = 0.05  # It bounds the pull of an object whose label is wrong.
_EXCLUDED = 1e6  # The distance of a voter in the anchor's own block.
_AT_ONCE = 12  # Attributes, whose values for all voters stay in the first cache.
_NEGLIGIBLE = 0.03  # Of the largest weight. A smaller one changes few neighbours, but costs time.


def learn_weights(even: Placed, objects: Array, random: np.random.Generator) -> Array:
    """From some objects of a space in which all weights are 1. At least one is above 0."""
    space, width = even.space, len(even.caps)
    first = np.full(width, min(_FIRST_TOTAL / width, 1.0))
    if len(objects) < 3:
        return first
    labels = space.table.labels[objects]
    # The least of random waiting times are a weighted draw, here one that favours rare classes.
    waits = np.sqrt(np.bincount(labels))[labels]
    weights, (mean, square, total) = first, np.zeros((3, width))
    for step in range(1, _STEPS + 1):
        space.workers.check(step / _STEPS)
        voters = objects[_least(random.standard_exponential(len(objects)) * waits, _VOTERS)]
        shown = (random.random(width) >= _HIDDEN) / (1 - _HIDDEN)
        gradient = shown * loss_gradient(even, weights * shown, voters)
        gradient += (_PRICE + _SQUARE_PRICE * weights) / np.sqrt(len(objects))
        # Kingma and Ba's Adam, with steps in proportion to the weight.
        mean += 0.2 * (gradient - mean)
        square += (gradient**2 - square) / min(step, 20)
        weights = np.maximum(weights - _RATE * (weights + first) * mean / np.sqrt(square), 0)
        if step > _STEPS // 2:
            total += weights / (_STEPS - _STEPS // 2)
    return without_negligible(total) if total.any() else first


def without_negligible(weights: Array) -> Array:
    return np.where(weights < _NEGLIGIBLE * weights.max(), 0.0, weights)


def _least(keys: Array, count: int) -> Array:
    chosen = np.argpartition(keys, min(count, len(keys)) - 1)[:count]
    return chosen[np.argsort(keys[chosen])]


def loss_gradient(even: Placed, weights: Array, voters: Array) -> Array:
    padded = np.resize(voters, -(-len(voters) // WIDTH) * WIDTH)
    points = even.space.coordinates.take(padded, axis=1)
    distances = np.zeros((min(len(voters), _ANCHORS), len(padded)), np.float32)
    _distances(points, even.caps, (weights * even.unit).astype(np.float32), distances)
    distances[:, len(voters) :] = np.inf
    for keys in even.space.table.blocks.take(padded).keys(len(padded)):
        distances[np.abs(keys[: len(distances), None] - keys) < 1] = _EXCLUDED
    # The bound keeps clear of subnormal numbers, which are slow.
    votes = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -30))
    votes /= votes.sum(axis=1, keepdims=True)
    sums = np.empty((len(weights), WIDTH), np.float32)
    _gap_sums(points, even.caps, _slopes(votes, even.space.table.target.take(padded)), sums)
    gradient: Array = sums.sum(axis=1, dtype=float) * even.unit / len(distances)
    return gradient


def _slopes(votes: Array, target: Target) -> Array:
    """[anchor, voter]: how the anchor's loss changes with their distance.

    The loss is minus the log of the true class's share of the votes, or half the log of the
    mean squared error of a number, which has unit variance.
    """
    if isinstance(target, Classes):
        answers = (target.labels[: len(votes), None] == target.labels).astype(np.float32)
        right = (votes * answers).sum(axis=1, keepdims=True)
        slopes = votes * (answers - right) / (right + np.float32(_LABEL_DOUBT))
    else:
        answers = target.values.astype(np.float32)
        estimates = (votes * answers).sum(axis=1, keepdims=True)
        errors = answers[: len(votes), None] - estimates
        slopes = votes * (answers - estimates) * errors / (np.mean(errors**2) + np.float32(0.01))
    return np.asarray(slopes)


@inlined
def _gaps(points: Array, caps: Array, attribute: int, anchor: int, first: int) -> Lanes:
    """From an anchor to the voters from `first` on, in points[attribute, voter]."""
    start = attribute * points.shape[1]
    gaps = load(points, start + first) - item(points, start + anchor)
    return capped(magnitude(gaps), item(caps, attribute))


@kernel
def _distances(points: Array, caps: Array, weights: Array, distances: Array) -> None:
    """[anchor, voter]. Plain loops would take five times as long as these lanes."""
    size = points.shape[1]
    for start in range(0, len(caps), _AT_ONCE):
        for anchor in range(len(distances)):
            for first in range(0, size, WIDTH):
                total = load(distances, anchor * size + first)
                for at in range(start, min(start + _AT_ONCE, len(caps))):
                    total = total + _gaps(points, caps, at, anchor, first) * item(weights, at)
                store(distances, anchor * size + first, total)


@kernel
def _gap_sums(points: Array, caps: Array, slopes: Array, sums: Array) -> None:
    """[attribute, lane]: the sum of the pairs' gaps times their slopes."""
    size = points.shape[1]
    for at in range(len(caps)):
        total = repeat(np.float32(0))
        for anchor in range(len(slopes)):
            for first in range(0, size, WIDTH):
                gaps = _gaps(points, caps, at, anchor, first)
                total = total + gaps * load(slopes, anchor * size + first)
        store(sums, (at,), total)
