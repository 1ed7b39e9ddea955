"""Fayyad and Irani's cuts: split at the least class entropy, for as long as that saves bits."""

import math

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.columns import MISSING_CODE

# Bits are summed as integers, so that the order of rows with one value cannot matter.
_BIT = 2**30
_TIE = 2**12


def mdl_cuts(ranks: Array, labels: Array, workers: Workers) -> list[int]:
    order = np.argsort(ranks)[np.count_nonzero(ranks == MISSING_CODE) :]
    ranks, labels = ranks[order], labels[order]
    counts = np.arange(len(order) + 1)
    terms = np.rint(counts * np.log2(np.maximum(counts, 1)) * _BIT).astype(np.int64)
    cuts, waiting = [], [(0, len(order))]
    while waiting:
        workers.check()
        start, stop = waiting.pop()
        size = _lower_size(ranks[start:stop], labels[start:stop], terms)
        if size is not None:
            cuts.append(int(ranks[start + size - 1]))
            waiting += [(start, start + size), (start + size, stop)]
    return sorted(cuts)


def _running_bits(labels: Array, terms: Array) -> Array:
    """n times the class entropy of the first n objects, from n = 1. `terms[c]` is c log c."""
    sizes = np.bincount(labels)
    earlier = np.empty(len(labels), np.int64)  # Objects of the same class. 16 bits sort by radix.
    earlier[np.argsort(labels.astype(np.uint16), kind="stable")] = np.arange(len(labels))
    earlier -= (np.cumsum(sizes) - sizes)[labels]
    bits: Array = terms[1 : len(labels) + 1] - np.cumsum(terms[earlier + 1] - terms[earlier])
    return bits


def _lower_size(ranks: Array, labels: Array, terms: Array) -> int | None:
    """The number of objects below the best cut of an interval, if that cut is worth making."""
    places = np.flatnonzero(np.diff(ranks))
    if not len(places):
        return None
    below, above = _running_bits(labels, terms), _running_bits(labels[::-1], terms)[::-1]
    left = below[places] + above[places + 1]
    best = int(np.argmax(left <= left.min() + _TIE))
    size = int(places[best]) + 1

    def class_bits(part: Array, bits: int) -> float:
        return int(np.count_nonzero(np.bincount(part))) * bits / _BIT / len(part)

    classes = int(np.count_nonzero(np.bincount(labels)))
    price = (
        math.log2((len(labels) - 1) * (3**classes - 2))
        - class_bits(labels, int(below[-1]))
        + class_bits(labels[:size], int(below[size - 1]))
        + class_bits(labels[size:], int(above[size]))
    )
    return size if (below[-1] - left[best]) / _BIT > price else None
