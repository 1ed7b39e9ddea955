"""Conflicts of a set of attributes as a list. More attributes only ever shorten it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE, Ruler, add_gap, are_neighbors
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs, join_pairs
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, bits, count_bits, item, load, lowest_bit, pack
from duckrough.runtime.lazy import lazy_property

_CYCLES_PER_PAIR = 12
_SMALLEST_PART = 20_000  # Pairs. With fewer, the call costs more than they do.
_BATCH = 512  # Pairs whose gaps stay in the first cache.


@dataclass(frozen=True)
class ConflictList:
    space: Space
    attributes: tuple[int, ...]
    parts: list[PairBuffer]
    rate: float = 1.0  # How often a conflict is here on average. Under 1, this is a sample.

    @lazy_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @lazy_property
    def ruler(self) -> Ruler:
        return self.space.ruler(self.attributes)

    @property
    def high_estimate(self) -> float:
        """Of all the conflicts that it is a sample of."""
        return (self.size + 3 * math.sqrt(self.size) + 5) / self.rate

    def unmeasured(self) -> "ConflictList":
        """The same pairs on no attribute, of whose conflicts they are just some."""
        zeros = np.zeros(max((len(part.distance) for part in self.parts), default=0), np.float32)
        parts = [part._replace(distance=zeros) for part in self.parts]
        return replace(self, attributes=(), parts=parts)

    def of_each_object(self) -> Array:
        """In how many of the pairs each object is."""
        counts = np.zeros(self.space.table.size, np.int32)
        for part in self.parts:
            _tally_objects(part, counts)
        return counts

    def narrowed(self, attributes: Sequence[int]) -> "ConflictList":
        """The pairs that are still neighbours with these attributes added."""
        combined = tuple(dict.fromkeys([*self.attributes, *attributes]))
        if combined == self.attributes:
            return self
        ruler, known, coordinates = (
            self.space.ruler(combined),
            len(self.attributes),
            self.space.coordinates,
        )
        # Short parts are joined, and a short result is copied to free the room it left.
        joined = max(_SMALLEST_PART * len(self.parts) // (self.size + 1), 1)

        def step(index: int) -> PairBuffer:
            sources = self.parts[index * joined : (index + 1) * joined]
            source = join_pairs(sources) if len(sources) > 1 else sources[0]
            kept, gaps = empty_pairs(source.size), np.zeros(_BATCH, np.float32)
            size = _narrow(source, coordinates, ruler, known, gaps, kept)
            kept = kept._replace(size=size)
            return join_pairs([kept]) if source.size - kept.size > _SMALLEST_PART else kept

        steps = -(-len(self.parts) // joined)
        parts = self.space.workers.each(step, steps, self.size * _CYCLES_PER_PAIR)
        narrowed = ConflictList(self.space, combined, parts, self.rate)
        vars(narrowed)["ruler"] = ruler  # On a short list it costs more than the pairs.
        return narrowed


def list_conflicts(
    space: Space, attributes: Sequence[int], among: Array | None = None
) -> ConflictList:
    scan = TileScan(space, attributes, make_tiles(space, attributes, among))
    return ConflictList(space, tuple(attributes), scan.count(keep=True).kept)


@kernel
def _tally_objects(pairs: PairBuffer, counts: Array) -> None:
    for index in range(pairs.size):
        counts[pairs.first[index]] += 1
        counts[pairs.second[index]] += 1


@inlined
def _settled(source: PairBuffer, at: int, near: int, doubtful: int, ruler: Ruler) -> int:
    while doubtful:
        lane = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        if not are_neighbors(
            ruler, NO_ATTRIBUTE, source.first[at + lane], source.second[at + lane]
        ):
            near ^= 1 << lane
    return near


@kernel
def _narrow(
    source: PairBuffer, coordinates: Array, ruler: Ruler, known: int, gaps: Array, kept: PairBuffer
) -> int:
    """Filter by one new attribute after the other. Doubtful pairs are settled at the last."""
    total = source.size
    for position in range(known, len(ruler.attributes)):
        column, count = ruler.attributes[position] * coordinates.shape[1], 0
        for start in range(0, total, len(gaps)):
            size = min(total - start, len(gaps))
            for index in range(size):
                first = item(coordinates, column + item(source.first, start + index))
                second = item(coordinates, column + item(source.second, start + index))
                gaps[np.uint64(index)] = first - second
            for offset in range(0, size, WIDTH):
                at = start + offset
                distance = add_gap(load(source.distance, at), load(gaps, offset), ruler.norm)
                near = bits(distance <= ruler.maybe) & (1 << min(size - offset, WIDTH)) - 1
                if position + 1 == len(ruler.attributes):
                    near = _settled(source, at, near, near & bits(distance > ruler.sure), ruler)
                pack(kept.first, count, load(source.first, at), near)
                pack(kept.second, count, load(source.second, at), near)
                pack(kept.distance, count, distance, near)
                count += count_bits(near)
        total, source = count, kept
    return total
