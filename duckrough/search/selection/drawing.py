"""Which objects the selection works on. No draw depends on the order of the rows."""

import math

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Numbers

_LARGEST_POOL = 50_000
_POOL_ESTIMATES = 1_000_000  # Objects times classes.
_RARE_CLASS_OBJECTS = 50
FEWEST_NEIGHBORS, MOST_NEIGHBORS = 1200, 5000


def shuffled(table: DecisionTable, seed: int) -> Array:
    """The objects in a random order."""
    target = table.target
    decisions = target.values if isinstance(target, Numbers) else target.labels.astype(float)
    keys = np.zeros(table.size, np.uint64)
    for values in (decisions, *table.values):
        keys = (keys ^ (keys >> np.uint64(29)) ^ values.view(np.uint64)) * np.uint64(
            2**61 - 2**31 - 1
        )
    return np.random.default_rng(seed).permutation(np.argsort(keys))


def pool_size(table: DecisionTable) -> int:
    return min(max(_POOL_ESTIMATES // max(len(table.classes), 1), MOST_NEIGHBORS), _LARGEST_POOL)


def neighbor_count(pool: int) -> int:
    """So many that the work on their pairs grows only as the pool does."""
    return int(np.clip(20 * math.sqrt(pool), FEWEST_NEIGHBORS, MOST_NEIGHBORS))


def stratified(labels: Array, size: int, least: int = _RARE_CLASS_OBJECTS) -> Array:
    """The first objects of each class, about `size` in all.

    Classes are in proportion, but a rare one is raised to `least`, as far as half of `size` goes.
    """
    if size >= len(labels):
        return np.arange(len(labels))
    sizes = np.bincount(labels)
    floors = np.minimum(sizes, max(min(least, size // (2 * int(np.count_nonzero(sizes)))), 1))
    raised = floors > sizes * size / len(labels)
    share = (size - floors[raised].sum()) / max(sizes[~raised].sum(), 1)
    quotas = np.maximum(np.rint(sizes * share), floors)
    order = np.argsort(labels, kind="stable")
    places = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[places < np.repeat(quotas, sizes)])


def unseen(labels: Array, neighbors: int) -> Array:
    """The last objects of each class, as the neighbours are the first. None if few are left."""
    size = min(len(labels) - neighbors, 2 * neighbors)
    if 2 * size < neighbors:
        return np.empty(0, np.int64)
    objects: Array = len(labels) - 1 - stratified(labels[::-1], size, least=size)
    return objects


def halves(labels: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Two halves of the objects that share each class evenly, in random order."""
    order = random.permutation(len(labels))
    dealt = order[np.argsort(labels[order], kind="stable")]
    return random.permutation(dealt[::2]), random.permutation(dealt[1::2])
