"""Merges many classes into a few, each of classes whose objects are alike.

What tells the merged classes apart also tells the classes apart, and by at least as many bits.
"""

from dataclasses import replace

import numpy as np

from duckrough.predict.cells import Cells
from duckrough.runtime.arrays import Array
from duckrough.table.encoded import DecisionTable
from duckrough.table.sampling import shuffled, stratified
from duckrough.table.target import Classes

_MERGED = 8  # So few that a neighbourhood holds some objects of each.
_MOST_OBJECTS, _MOST_CELLS = 50_000, 5_000_000  # That the merging is learned from.


def with_merged_classes(table: DecisionTable, seed: int) -> DecisionTable | None:
    """Without the objects that the merging was learned from, since it fits their noise too."""
    if len(table.classes) < 2 * _MERGED:
        return None
    order = shuffled(table, seed)
    size = min(table.size // 2, _MOST_OBJECTS, _MOST_CELLS // table.width)
    learned = stratified(table.labels[order], size, least=size)
    rest = table.take(np.delete(order, learned))
    if not rest.size:
        return None
    merged = _clusters(*_centroids(table.take(order[learned])))
    names = [str(cluster) for cluster in range(_MERGED)]
    return replace(rest, target=Classes(merged[rest.labels], names))


def _centroids(table: DecisionTable) -> tuple[Array, Array]:
    """[class, attribute], each scaled by the share of its spread that is no chance; and sizes."""
    sizes = np.maximum(table.class_sizes, 1)
    views = Cells.of(table).views()
    views = (views - views.mean(axis=1, keepdims=True)) / (views.std(axis=1, keepdims=True) + 1e-9)
    means = np.array([np.bincount(table.labels, view, len(sizes)) / sizes for view in views]).T
    ratios = sizes @ means**2 / len(sizes)
    return means * (1 - 1 / np.maximum(ratios, 1)), sizes


def _clusters(centroids: Array, sizes: Array) -> Array:
    """The largest cluster is halved across its principal axis, again and again."""
    clusters = np.zeros(len(sizes), np.int32)
    for new in range(1, _MERGED):
        can_part = np.bincount(clusters) > 1
        members = np.flatnonzero(clusters == (np.bincount(clusters, sizes) * can_part).argmax())
        centred = centroids[members] - centroids[members].mean(axis=0)
        members = members[np.argsort(np.linalg.svd(centred, full_matrices=False)[0][:, 0])]
        half = np.searchsorted(sizes[members].cumsum(), sizes[members].sum() / 2, "right")
        clusters[members[np.clip(half, 1, len(members) - 1) :]] = new
    return clusters
