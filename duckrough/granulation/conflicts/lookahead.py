"""Several rounds of the search in one scan, for conflicts that are too many to keep as a list.

A thin sample of the conflicts guesses the next winners. The scan then lists one block at a time,
and takes that short list through all the guessed rounds. What it adds up is exact counts and true
bounds, so a wrong guess costs time, but cannot change an answer.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList, join_pairs, narrow_pairs
from duckrough.granulation.conflicts.grid import Grid
from duckrough.granulation.conflicts.lower_bounds import Bounds, bound_listed
from duckrough.granulation.geometry.ruler import Ruler
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.granulation.scans.tile_scan import (
    PairBuffer,
    Partners,
    TileScan,
    TileTotals,
    list_blocks,
)
from duckrough.runtime.arrays import Array

_THINNING = 64
_CLOSE_CALL = 1.01  # A candidate this close to the sample's winner is counted too.
_MOST_RIVALS = 3


class Foreseen(NamedTuple):
    counts: dict[frozenset[int], int]
    bounds: dict[frozenset[int], Array]  # By the attributes chosen, for every attribute.
    remaining: ConflictList | None  # After the last guessed round, if that fits the budget.


class _Round(NamedTuple):
    before: Ruler
    contenders: tuple[Ruler, ...]  # The last is the guessed winner's.


class _Tally(NamedTuple):
    counts: Array  # [round, contender]
    bounds: Array  # [round, attribute]
    remaining: PairBuffer | None


def look_ahead(scan: TileScan, counts: TileTotals, bounds: Bounds, budget: int) -> Foreseen:
    rounds, fits = _guess_rounds(scan, bounds, budget)
    space, sizes = scan.space, counts.by_block(scan.blocks)
    totals = np.zeros((len(rounds), _MOST_RIVALS + 1), np.int64)
    lower = np.zeros((len(rounds), space.table.width), np.int64)
    remaining: list[PairBuffer] = []

    def collect(part: int, tally: _Tally) -> None:
        nonlocal fits
        totals[:] += tally.counts
        lower[:] += tally.bounds
        fits = fits and totals[-1, len(rounds[-1].contenders) - 1] <= budget
        remaining[:] = [*remaining, tally.remaining] if fits and tally.remaining else []

    shared = (
        scan.tiles,
        scan.partners,
        scan.blocks,
        sizes,
        rounds,
        space.coordinates,
        bounds.grid,
        fits,
    )
    space.workers.scan(_tally_part, shared, scan.parts(60, scan.blocks), collect)

    def key(ruler: Ruler) -> frozenset[int]:
        return frozenset(ruler.attributes.tolist())

    last = tuple(rounds[-1].contenders[-1].attributes.tolist())
    return Foreseen(
        {
            key(ruler): int(total)
            for step, found in zip(rounds, totals, strict=True)
            for ruler, total in zip(step.contenders, found, strict=False)
        },
        {key(step.before): found for step, found in zip(rounds, lower, strict=True)},
        ConflictList(space, last, remaining) if fits else None,
    )


def _guess_rounds(scan: TileScan, bounds: Bounds, budget: int) -> tuple[tuple[_Round, ...], bool]:
    """The rounds until the conflicts are expected to fit the budget, and whether they then do."""
    space, thinned = scan.space, scan.thinned(_THINNING)
    sample = ConflictList(space, scan.attributes, thinned.list(thinned.count()))
    rounds = []
    while True:
        chosen, size = sample.attributes, sample.size
        estimates = bounds.from_list(sample).astype(float)
        estimates[list(chosen)] = np.inf
        order = np.argsort(estimates, kind="stable")[: _MOST_RIVALS + 1]
        close = [
            int(item) for item in order if estimates[item] <= _CLOSE_CALL * estimates[order[0]]
        ]
        ranked = sorted(((sample.narrowed([item]).size, item) for item in close), reverse=True)
        close = [item for _, item in ranked]
        rounds.append(
            _Round(space.ruler(chosen), tuple(space.ruler([*chosen, item]) for item in close))
        )
        sample = sample.narrowed(close[-1:])
        fits = sample.size * _THINNING <= budget / 2
        if fits or sample.size == size or len(chosen) + 1 == space.table.width:
            return tuple(rounds), fits


def _tally_part(
    tiles: Tiles,
    partners: Partners,
    blocks: Array,
    sizes: Array,
    rounds: tuple[_Round, ...],
    coordinates: Array,
    grid: Grid,
    keeps_pairs: bool,
    part: int,
    parts: int,
) -> _Tally:
    counts = np.zeros((len(rounds), _MOST_RIVALS + 1), np.int64)
    bounds = np.zeros((len(rounds), len(coordinates)), np.int64)
    remaining = []
    for index in range(part, len(blocks), parts):
        pairs = list_blocks(
            tiles, rounds[0].before, partners, blocks[index : index + 1], int(sizes[index])
        )
        for number, (before, contenders) in enumerate(rounds):
            bounds[number] += bound_listed(pairs, before, grid)
            narrowed = [
                narrow_pairs(pairs, coordinates, ruler, len(before.attributes))
                for ruler in contenders
            ]
            counts[number, : len(narrowed)] += [found.size for found in narrowed]
            pairs = narrowed[-1]
        remaining += [pairs] * keeps_pairs
    return _Tally(counts, bounds, join_pairs(remaining) if keeps_pairs else None)
