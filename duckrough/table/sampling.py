"""Stratified draws of objects, and the weights that undo them."""

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.hashing import row_hashes
from duckrough.table.encoded import DecisionTable

RARE_CLASS_OBJECTS = 200  # A draw takes so many of a rare class, if it has room.
_SMALLEST_RAISED_CLASS = 5  # Rows. See `balancing_factors`.


def content_hashes(table: DecisionTable) -> Array:
    return row_hashes([table.decisions, *table.values], table.size)


def shuffled(table: DecisionTable, seed: int) -> Array:
    """The objects in a random order that owes nothing to the order of the rows."""
    return np.random.default_rng(seed).permutation(np.argsort(content_hashes(table)))


def first_of_each(labels: Array, quotas: Array) -> Array:
    """The first `quotas[label]` objects of each class, in order."""
    sizes = np.bincount(labels, minlength=len(quotas))
    places = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(np.argsort(labels, kind="stable")[places < np.repeat(quotas, sizes)])


def stratified(labels: Array, size: int, least: int = RARE_CLASS_OBJECTS) -> Array:
    """The first objects of each class, about `size` in all.

    Classes are in proportion, but a rare one is raised to `least`, as far as half of `size` goes.
    """
    if size >= len(labels):
        return np.arange(len(labels))
    sizes = np.bincount(labels)
    floors = np.minimum(sizes, max(min(least, size // (2 * int(np.count_nonzero(sizes)))), 1))
    raised = floors > sizes * size / len(labels)
    share = (size - floors[raised].sum()) / max(sizes[~raised].sum(), 1)
    return first_of_each(labels, np.maximum(np.rint(sizes * share), floors))


def draw(
    labels: Array, weights: Array, size: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """A stratified draw, in order, and weights of mean 1 under which each class keeps its share."""
    objects = np.arange(len(labels))
    if size < len(labels):
        order = random.permutation(len(labels))
        objects = np.sort(order[stratified(labels[order], size)])
    drawn, own = labels[objects], weights[objects]
    own = own * (np.bincount(labels, weights)[drawn] / np.bincount(drawn, own)[drawn])
    return objects, own / own.mean()


def balancing_factors(labels: Array, weights: Array, classes: int = 0) -> Array:
    """[class]: what gives each class an equal part of the weights.

    A class of a few rows, such as a mistyped label, is too small to learn. Raised like the others
    it would drown them, so its rows weigh only as those of the rarest real class.
    """
    totals = np.bincount(labels, weights, classes)
    is_real = np.bincount(labels, minlength=classes) >= _SMALLEST_RAISED_CLASS
    least = totals[is_real].min() if is_real.sum() > 1 else totals[totals > 0].min()
    factors: Array = 1 / np.maximum(totals, least)
    factors *= weights.sum() / (factors @ totals)
    return factors


def balanced_weights(labels: Array, weights: Array) -> Array:
    balanced: Array = weights * balancing_factors(labels, weights)[labels]
    return balanced
