"""A bounded, stratified part of a source, drawn while its rows pass by once.

It is a bottom-k sample. Each row has a priority, which is a hash of its content and the seed, and
the pool is the rows with the lowest, overall and in each class. So the order and the batches of the
rows do not matter, and a sliding window keeps the pooled rows that are still in it.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.options import MISSING_MARKERS, Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.hashing import mixed
from duckrough.sql.arrow_forms import plain_array
from duckrough.table.cell_text import NOT_FINITE
from duckrough.table.columns import MISSING_CODE, Column
from duckrough.table.decision import (
    MAX_CLASSES,
    NO_CLASS,
    USE_SELECT,
    find_decision,
    has_labels,
    refuse_many_classes,
)
from duckrough.table.fitting import no_decision_values
from duckrough.table.markers import stated_markers
from duckrough.table.ranges import Ranges
from duckrough.table.source import Population, Source
from duckrough.table.vocabulary import Vocabulary

RARE_CLASS_ROWS = 50  # Each class keeps so many, however rare it is, so that it can be learned.
_MOST_STRATA = 3 * MAX_CLASSES  # With room for other spellings of a class, and for markers.
# A decision with more distinct numbers is likely a quantity, whose rare values need no own rows.
_MOST_STRATA_OF_NUMBERS = 64
_SLOTS, _PROBES = 2**20, 4  # Of the hash table that counts copies, which takes 16 MB.
_NO_CUTOFF = np.iinfo(np.uint64).max


def capacity(width: int, sample: int | None) -> int:
    """100,000 rows, or 10,000,000 cells of wide ones, but enough to draw a sample from."""
    return max(4 * (sample or 0), min(100_000, 10_000_000 // width), 20_000)


class Priorities:
    """Each copy of a row has its own, or all copies would be drawn or left out together."""

    def __init__(self, seed: int) -> None:
        self._start = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        self._seen = np.zeros((_SLOTS, 2), np.uint64)  # [slot, a hash or its count]

    def of(self, hashes: Array) -> Array:
        """Of the next rows."""
        keys = mixed(hashes + self._start)
        _add_copies(keys, self._seen)
        return mixed(keys)


@kernel
def _add_copies(keys: Array, seen: Array) -> None:
    """Add to each key how often it came before. To make room, the rarest are forgotten."""
    for row in range(len(keys)):
        first = slot = int(np.int64(keys[row] >> np.uint64(1))) & (len(seen) - _PROBES)
        for probe in range(first, first + _PROBES):
            if seen[probe, 0] == keys[row]:
                slot = probe
                break
            if seen[probe, 1] < seen[slot, 1]:
                slot = probe
        else:
            seen[slot, 0], seen[slot, 1] = keys[row], 0
        keys[row] += seen[slot, 1]
        seen[slot, 1] += np.uint64(1)


class _Drawn(NamedTuple):
    cells: pa.StructArray
    positions: Array
    priorities: Array
    strata: Array

    def take(self, rows: Array) -> "_Drawn":
        return _Drawn(self.cells.take(rows), *(array[rows] for array in self[1:]))


class _Draw:
    """The rows that may yet be in the pool, if one column is the decision."""

    def __init__(self, decision: str, first: Source, size: int, options: Options) -> None:
        self.decision, self._size, self._priorities = decision, size, Priorities(options.seed)
        self.ranges = Ranges(first, with_temporal=options.attributes is not None)
        self.classes = Vocabulary()
        self.sizes = np.zeros(_MOST_STRATA, np.int64)
        self._held: list[_Drawn] = []
        self._cutoffs = np.full(_MOST_STRATA, _NO_CUTOFF)  # [stratum]: the highest priority drawn
        self.is_stratified = options.decision_kind != "number"
        stated = options.missing_values
        self._markers = NO_CLASS if stated is None else stated_markers(stated)

    def add(self, batch: Source, cells: pa.StructArray, positions: Array, hashes: Array) -> None:
        priorities = self._priorities.of(hashes)
        strata, is_sure = self._classify(batch.column(self.decision, "decision"))
        self.ranges.widen(batch, np.flatnonzero(is_sure))
        is_labelled = strata != MISSING_CODE
        self.sizes += np.bincount(strata[is_labelled], minlength=_MOST_STRATA)
        is_drawn = is_labelled & (priorities <= self._cutoffs[strata])
        drawn = _Drawn(cells, positions, priorities, strata).take(np.flatnonzero(is_drawn))
        self._held.append(drawn)
        if sum(len(rows.cells) for rows in self._held[1:]) > self._size // 2:
            self.thin()

    def _classify(self, column: Column) -> tuple[Array, Array]:
        """Each row's stratum, and whether it surely has a decision, as 'NA' may be none."""
        column = column if self._markers is NO_CLASS else column.marked(self._markers)
        if column.kind == "number" and not self.is_stratified:
            is_known = ~np.isnan(column.numbers())
            return np.where(is_known, 0, MISSING_CODE), is_known
        found = column.written_categories.without(self._markers)
        if self.is_stratified:
            self.classes = self.classes.extended(found.words)
            if len(self.classes) > _MOST_STRATA:
                self.merge_strata()
        codes = np.zeros(len(found.words), int)
        if self.is_stratified:
            codes = self.classes.codes(found.words)
        sure = found.without((*MISSING_MARKERS, *NOT_FINITE))
        return found.spread(codes, MISSING_CODE), sure.codes != MISSING_CODE

    def merge_strata(self) -> None:
        self.is_stratified = False
        self.sizes[0], self.sizes[1:] = self.sizes.sum(), 0
        self._held = [rows._replace(strata=np.zeros_like(rows.strata)) for rows in self._held]

    def thin(self) -> _Drawn:
        """Keep only the rows that are the pool if no more come, in the source's order."""
        cells, *arrays = zip(*self._held, strict=True)
        rows = _Drawn(pa.concat_arrays(cells), *map(np.concatenate, arrays))
        drawn = rows.priorities
        if len(drawn) > self._size:
            overall = np.partition(drawn, self._size - 1)[self._size - 1]
            counts = np.bincount(rows.strata, minlength=_MOST_STRATA)
            is_full = counts >= RARE_CLASS_ROWS
            last = (np.cumsum(counts) - counts + RARE_CLASS_ROWS - 1)[is_full]
            by_stratum = drawn[np.lexsort((drawn, rows.strata))]
            self._cutoffs[is_full] = np.maximum(by_stratum[last], overall)
        kept = np.flatnonzero(drawn <= self._cutoffs[rows.strata])
        self._held = [rows.take(kept[np.argsort(rows.positions[kept])])]
        return self._held[0]


class Pool:
    def __init__(self, types: Sequence[str], options: Options | None) -> None:
        """Without options it keeps all rows."""
        self._types, self._options = types, options or Options()
        self._capacity = sys.maxsize if options is None else capacity(len(types), options.sample)
        self.size = 0
        self._waiting: list[tuple[pa.StructArray, Array, Array]] = []
        self._waiting_rows = 0
        self._draw: _Draw | None = None
        self._only_markers: set[str] = set()

    def add(self, cells: pa.StructArray, positions: Array, hashes: Array) -> None:
        """Some rows, with their positions in the source from 0, and hashes of their content."""
        self._waiting.append((cells, positions, hashes))
        self._waiting_rows += len(cells)
        self.size += len(cells)
        if self._waiting_rows > self._capacity:
            self._draw_from_waiting()

    def source(self) -> Source:
        """Call it once, after the last row. A source that fits is given whole."""
        if self._draw is None:
            return Source.of(self._take_waiting()[0], self._types)
        if self._waiting:
            self._draw_from_waiting()
        draw = self._draw
        if not draw.sizes.any():
            raise no_decision_values(draw.decision)
        if len(draw.classes) > _MOST_STRATA_OF_NUMBERS:
            named = replace(self._options, decision=draw.decision)
            decision, _ = find_decision(Source.of(draw.thin().cells, self._types), named)
            if self._options.decision_kind != "class" and decision.holds_numbers:
                draw.merge_strata()
            elif not draw.is_stratified:
                as_number = USE_SELECT if decision.holds_numbers else ""
                refuse_many_classes(draw.decision, _MOST_STRATA, self.size, "over ", as_number)
        rows = draw.thin()
        # The rows without a decision are a last stratum, of which none is drawn.
        sizes = np.append(np.trim_zeros(draw.sizes, "b"), self.size - draw.sizes.sum())
        population = Population(draw.decision, rows.positions, rows.strata, sizes, draw.ranges.ends)
        return Source(Source.of(rows.cells, self._types).columns, population)

    def _take_waiting(self) -> tuple[pa.ChunkedArray, Array, Array]:
        waiting, self._waiting, self._waiting_rows = self._waiting, [], 0
        parts, *arrays = zip(*waiting, strict=True)
        cells, (positions, hashes) = pa.chunked_array(parts), map(np.concatenate, arrays)
        if (positions[1:] < positions[:-1]).any():
            order = np.argsort(positions)
            ordered = plain_array(cells.combine_chunks()).take(order)
            return pa.chunked_array([ordered]), positions[order], hashes[order]
        return cells, positions, hashes

    def _draw_from_waiting(self) -> None:
        batches, positions, hashes = self._take_waiting()
        cells = plain_array(batches.combine_chunks())
        batch = Source.of(cells, self._types)
        name = find_decision(batch, self._options, self._is_filled)[0].name
        # If a later column turns out to be the decision, no row so far had one.
        if self._draw is None or self._draw.decision != name:
            if name in self._only_markers:
                raise RoughError(
                    f"column {shown(name)} begins with many values such as 'NA', so it may or "
                    "may not be the decision; name the class column in decision :="
                )
            self._draw = _Draw(name, batch, self._capacity, self._options)
        self._draw.add(batch, cells, positions, hashes)

    def _is_filled(self, column: Column) -> bool:
        if (self._draw is not None and column.name == self._draw.decision) or has_labels(column):
            return True
        if len(column.written_categories.without(NO_CLASS).words):
            self._only_markers.add(column.name)
        return False
