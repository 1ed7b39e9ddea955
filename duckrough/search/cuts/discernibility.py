"""Nguyen and Skowron's cuts: each parts the most pairs in different classes that are left.

Those pairs are never listed. They are held as *blocks*: two sides of objects, of which
each on one side forms a pair with each on the other.
"""

from typing import NamedTuple

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.workers import Workers
from duckrough.table.columns import MISSING_CODE

_SPARE_PLACES = 20_000_000


class _Blocks(NamedTuple):
    """One entry for each place that an object has in a block, in the order of the objects."""

    objects: Array
    sides: Array  # 2 * block, or that and 1

    @classmethod
    def of(cls, objects: Array, keys: Array, halves: Array) -> "_Blocks":
        """Entries with one key form a block. One with an empty side has no pairs, and goes."""
        distinct, blocks = np.unique(keys, return_inverse=True)
        sizes = np.bincount(2 * blocks + halves, minlength=2 * len(distinct))
        has_pairs = sizes.reshape(-1, 2).min(axis=1) > 0
        kept = np.flatnonzero(has_pairs[blocks])
        kept = kept[np.argsort(objects[kept], kind="stable")]
        return cls(objects[kept], 2 * (np.cumsum(has_pairs) - 1)[blocks[kept]] + halves[kept])

    @classmethod
    def of_classes(cls, labels: Array) -> "_Blocks":
        """Two labels that differ have one highest bit in which they do."""
        shifts = np.arange(int(labels.max()).bit_length())[:, None]
        keys = (labels >> shifts + 1) * len(shifts) + shifts
        objects = np.tile(np.arange(len(labels)), len(shifts))
        return cls.of(objects, keys.ravel(), (labels >> shifts & 1).ravel())

    def split(self, codes: Array) -> "_Blocks":
        """The pairs whose objects have one code. MISSING_CODE matches any."""
        own, blocks, halves = codes[self.objects], self.sides >> 1, self.sides & 1
        count, is_known = int(codes.max()) + 1, own != MISSING_CODE
        parts = [(np.flatnonzero(is_known), own[is_known])]
        if not is_known.all():
            # The first side's missing values meet all of the second, and the second's the rest.
            for code, chosen in enumerate([~is_known | (halves == 1), is_known != halves], count):
                parts.append((np.flatnonzero(chosen), np.full(np.count_nonzero(chosen), code)))
        entries, new_codes = map(np.concatenate, zip(*parts, strict=True))
        keys = blocks[entries] * (count + 2) + new_codes
        return self.of(self.objects[entries], keys, halves[entries])


def discernibility_cuts(
    ranks: list[Array], others: list[Array], labels: Array, workers: Workers
) -> list[list[int]]:
    """The cuts of each attribute. `others` are codes that part objects without any cut."""
    blocks = _Blocks.of_classes(labels)
    budget = len(blocks.objects) + _SPARE_PLACES

    def split(blocks: _Blocks, codes: Array) -> _Blocks:
        workers.check()
        if len(blocks.objects) > budget:
            raise RoughError(
                "too many pairs are left open by missing := 'match'; use missing := 'value', "
                "method := 'mdl', or a view on fewer rows"
            )
        return blocks.split(codes)

    def present_in_order(attribute: int) -> Array:
        own = ranks[attribute]
        return np.argsort(own)[np.count_nonzero(own == MISSING_CODE) :]

    for codes in others:
        blocks = split(blocks, codes)
    orders = workers.each(present_in_order, len(ranks), 100 * len(ranks) * len(labels))
    cuts: list[list[int]] = [[] for _ in ranks]
    while len(blocks.objects):
        workers.stage = f"choosing cut {sum(map(len, cuts)) + 1}"
        gains, places = zip(*_best_cuts(blocks, ranks, orders, workers), strict=True)
        if not max(gains):
            break
        attribute = gains.index(max(gains))
        own, cut = ranks[attribute], places[attribute]
        cuts[attribute].append(cut)
        blocks = split(blocks, np.where(own == MISSING_CODE, MISSING_CODE, own > cut))
    return [sorted(own) for own in cuts]


def _best_cuts(
    blocks: _Blocks, ranks: list[Array], orders: list[Array], workers: Workers
) -> list[tuple[int, int]]:
    """Each attribute's best cut, after the pairs that it parts. `orders` lose finished objects."""
    places = np.bincount(blocks.objects, minlength=len(ranks[0]))
    starts, is_open = np.append(0, np.cumsum(places)), places > 0
    sides = int(blocks.sides.max()) + 1

    def best(attribute: int) -> tuple[int, int]:
        order = orders[attribute] = orders[attribute][is_open[orders[attribute]]]
        return _sweep(order, ranks[attribute], starts, blocks.sides, np.zeros(sides, np.int64))

    return workers.each(best, len(ranks), 30 * len(ranks) * len(blocks.objects))


@kernel
def _sweep(
    order: Array, ranks: Array, starts: Array, sides: Array, surplus: Array
) -> tuple[int, int]:
    """Move the cut up past each object. `surplus` is a side's objects above it less those below."""
    for member in order:
        for entry in range(starts[member], starts[member + 1]):
            surplus[sides[entry]] += 1
    parted = most = best = 0
    for position in range(len(order) - 1):
        member = order[position]
        for entry in range(starts[member], starts[member + 1]):
            parted += surplus[sides[entry] ^ 1]
            surplus[sides[entry]] -= 2
        if parted > most and ranks[member] != ranks[order[position + 1]]:
            most, best = parted, ranks[member]
    return most, best
