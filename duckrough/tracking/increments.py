"""IARNGCE's update: only the objects that came or went are compared, with adjacent layers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from duckrough.granulation.geometry.layers import layer_keys
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.neighbor_counts import counts_between, neighbor_counts
from duckrough.measures.registry import metric_of
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.search.greedy import Problem
from duckrough.table.target import Classes
from duckrough.tracking.objects import Difference, Granules


def granulate(space: Space, attributes: Sequence[int], options: Options) -> Granules:
    """Layer keys and counts from scratch."""
    layers = layer_keys(space.table, attributes, options.delta, metric_of(options))
    return Granules(layers, neighbor_counts(space, attributes, layers=layers))


class Increment:
    """Its space holds the table's objects, and after them the deleted ones."""

    def __init__(self, difference: Difference, problem: Problem) -> None:
        self._difference, self._options = difference, problem.options
        current = difference.current
        table = current.table
        self._size = table.size
        if len(difference.deleted):
            gone = difference.stored.points[difference.deleted]
            labels = np.concatenate([table.labels, gone[:, -1]]).astype(np.int32)
            values = np.ascontiguousarray(np.concatenate([table.values, gone[:, :-1].T], axis=1))
            table = replace(table, values=values, target=Classes(labels, table.classes))
            problem = Problem(table, problem.options, problem.workers)
        self._space = problem.space

    def update(self, attributes: Sequence[int], stored: Granules) -> Granules:
        space, difference, options = self._space, self._difference, self._options
        kept, inserted = difference.kept, difference.inserted
        origins = difference.matches[kept]
        layers = np.empty(space.table.size, np.int32)
        layers[kept], layers[self._size :] = (
            stored.layers[origins],
            stored.layers[difference.deleted],
        )
        layers[inserted] = layer_keys(
            space.table.take(inserted), attributes, options.delta, metric_of(options)
        )
        if not len(attributes):
            everyone = np.arange(self._size)
            return Granules(
                layers[: self._size], neighbor_counts(space, [], everyone)[:, : self._size]
            )
        counts = self._between(attributes, inserted, layers)
        counts += neighbor_counts(space, attributes, inserted, layers)
        counts -= self._between(attributes, np.arange(self._size, space.table.size), layers)
        for row, before in zip(counts, stored.counts, strict=True):
            row[kept] += before[origins]
        return Granules(layers[: self._size], counts[:, : self._size])

    def _between(self, attributes: Sequence[int], changed: Array, layers: Array) -> Array:
        few, many = sorted((changed, self._difference.kept), key=len)
        return counts_between(self._space, attributes, few, many, layers)
