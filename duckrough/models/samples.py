"""Which objects a model learns from, and how many rows of the source each stands for."""

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.source import Source

_RARE_CLASS_OBJECTS = 200


def row_weights(source: Source) -> Array:
    """1 for each row, unless the rows are a pool of a larger source."""
    return np.ones(source.size) if source.population is None else source.population.weights()


def source_positions(source: Source) -> Array:
    """Each row's position in the whole source, from 1."""
    return 1 + (
        np.arange(source.size) if source.population is None else source.population.positions
    )


def balanced_weights(labels: Array, weights: Array) -> Array:
    """Weights with the same sum, of which each class has an equal part."""
    totals = np.bincount(labels, weights)
    balanced: Array = weights * (weights.sum() / np.count_nonzero(totals) / totals[labels])
    return balanced


def draw(
    labels: Array, weights: Array, size: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """About `size` objects, in order, and weights under which each class keeps its share.

    Rare classes are drawn more densely. The weights' mean is 1.
    """
    objects = np.arange(len(labels))
    if size < len(labels):
        sizes = np.bincount(labels)
        least = max(min(_RARE_CLASS_OBJECTS, size // (4 * len(sizes))), 1)
        quotas = np.maximum(sizes * size // len(labels), least)
        shuffled = random.permutation(len(labels))
        by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
        places = objects - np.repeat(np.cumsum(sizes) - sizes, sizes)
        objects = np.sort(by_class[places < np.repeat(quotas, sizes)])
    drawn, own = labels[objects], weights[objects]
    own = own * (np.bincount(labels, weights)[drawn] / np.bincount(drawn, own)[drawn])
    return objects, own / own.mean()


def deal(strata: Array, count: int, random: np.random.Generator) -> Array:
    """Each object's part, of `count` parts that share each stratum evenly."""
    shuffled = random.permutation(len(strata))
    parts = np.empty(len(strata), np.int64)
    parts[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % count
    return parts
