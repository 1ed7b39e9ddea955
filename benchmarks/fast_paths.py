"""What each fast path of the exact search saves, and how near a scan is to its inner loop's rate.

Name the parts `switches`, `rate` or `layers` to run only those. The first takes twenty minutes.
"""

import math
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from statistics import mean
from typing import Any
from unittest.mock import patch

import numpy as np
from numba import njit

from benchmarks.data import Prepared, available, load
from benchmarks.harness import heading, row, timed
from duckrough.granulation.conflicts import counter, plan, race
from duckrough.granulation.geometry import estimates
from duckrough.granulation.geometry import space as spaces
from duckrough.granulation.geometry import tiles as tiling
from duckrough.granulation.geometry.ruler import Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles
from duckrough.granulation.scans.probes import BATCH, Probes, measure_probes
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.options import Options
from duckrough.runtime.lanes import WIDTH
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem, Reduct, exact_reduct, grow, prune
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes


def _first_sample_only(
    next_rate: Callable[..., float], load: plan.Load, field: plan.Field
) -> float:
    return next_rate(load, field) if field.rate <= plan.least_rate(load.space.table) else 0.0


Switch = tuple[object, str, object]  # What to replace, to switch a fast path off.
SWITCHES: dict[str, Switch] = {
    "the race": (race, "evidence_needed", lambda *counts: math.inf),
    "int16 bounds": (race, "lower_bounds", lambda _, grid, candidates: candidates * 0),
    "further rounds": (plan, "is_worth_sharing", lambda *costs: False),
    "the pair list": (plan, "is_worth_listing", lambda load: not load.conflicts),
    "the sorted window": (
        counter,
        "single_conflicts",
        lambda space, attribute: scan_on(space, [attribute]).count().total,
    ),
    "larger samples": (plan, "next_rate", partial(_first_sample_only, plan.next_rate)),
    "heats": (plan, "suits_heats", lambda load: False),
    "grids": (spaces, "_grid_steps", lambda *_: 0),
    "near misses for pruning": (plan, "are_few", lambda conflicts: False),
}


def decision_table(name: str, levels: int = 0, categorical: bool = False) -> DecisionTable:
    table = Prepared.of(load(name))
    values = (
        np.round(table.values * levels) / (1 if categorical else levels) if levels else table.values
    )
    flags, target = (
        np.full(len(values), categorical),
        Classes(table.labels.astype(np.int32), list(map(str, range(table.labels.max() + 1)))),
    )
    return DecisionTable(table.names, values, flags, np.zeros(len(values)), target, False)


def search(table: DecisionTable, delta: float | None = None) -> Reduct:
    with Workers(os.cpu_count()) as workers:
        return exact_reduct(Problem(table, Options(delta=delta), workers))


def going_on(table: DecisionTable) -> Callable[[], list[int]]:
    """As a refresh does, from a reduct that is one attribute short."""
    solved = Problem(table, Options(), Workers())
    start = grow(solved, [])[:-1]

    def work() -> list[int]:
        problem = Problem(table, Options(), Workers())
        for known in (start, range(table.width)):
            problem.measure.remember(known, solved.measure.merit(known))
        return prune([problem], grow(problem, start), [])

    return work


def scan_on(space: Space, attributes: list[int]) -> TileScan:
    return TileScan(space, attributes, make_tiles(space, attributes))


def cpu_time(work: Callable[[], Any]) -> tuple[float, Any]:
    """The mean of a second's runs."""
    times: list[float] = []
    while sum(times) < 1:
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return mean(times), result


def in_turns(work: Callable[[], Any], off: Mapping[str, Switch], seconds: float) -> list[float]:
    """The mean time with all on, and then the multiple of it with each off.

    Times vary with the samples, so close calls get up to 30 turns, and clear ones drop out.
    """
    times: dict[str, list[float]] = {name: [] for name in ("", *off)}
    running, expected, end = list(times), work(), time.monotonic() + seconds
    while len(times[""]) < 30 and time.monotonic() < end:
        for name in running:
            with patch.object(*off[name]) if name else nullcontext():
                taken, answer = timed(work)
            if answer != expected:
                raise SystemExit(f"The answers differ without {name}.")
            times[name].append(taken)
        clear = 1.5 * mean(times[""])
        running = [name for name in running if mean(times[name]) < clear or sum(times[name]) < 15]
    usual, *others = map(mean, times.values())
    return [usual, *(other / usual for other in others)]


def report(searches: dict[str, Callable[[], Any]], names: Sequence[str], seconds: float) -> None:
    columns = [
        in_turns(work, {name: SWITCHES[name] for name in names}, seconds)
        for work in searches.values()
    ]
    heading("The pruned entropy search, as a multiple of its time", "switched off", *searches)
    for cells in zip(("nothing, in seconds", *names), *columns, strict=True):
        row(*cells)


def switches() -> None:
    searches = {
        "small, 3,000 x 18": partial(search, decision_table("3000x18")),
        "percentages, 10,000 x 30": partial(search, decision_table("10000x30", 100)),
        "tall, 250,000 x 30": partial(search, decision_table("250000x30")),
        "wide, 100,000 x 300": partial(search, decision_table("100000x300")),
        "categorical, 60,000 x 30": partial(search, decision_table("60000x30", 7, True)),
        "80,000 x 30, from a reduct": going_on(decision_table("80000x30")),
    }
    report(searches, list(SWITCHES), 360)


@njit
def _inner_loop(tiles: Tiles, ruler: Ruler, probes: Probes, repeats: int) -> int:
    """One tile measures and counts the same batch, which stays in the first cache."""
    found = 0
    for _ in range(repeats):
        found += measure_probes(tiles, 0, tiles, ruler, probes, 0, BATCH)[0]
    return found


def rate() -> None:
    problem = Problem(decision_table("150000x30"), Options(max_attributes=8), Workers())
    chosen, probes, repeats = grow(problem, []), Probes.allocate(), 20_000
    probes.places[:BATCH] = np.arange(BATCH)
    heading(
        "Scans of 150,000 x 30, in billions of pairs a second",
        *("attributes", "share of pairs tested", "the scan", "its inner loop", "share of that"),
    )
    for size in (2, 3, 5, 8):
        scan = scan_on(problem.space, chosen[:size])
        _inner_loop(scan.tiles, scan.ruler, probes, 1)
        seconds, found = cpu_time(scan.count)
        alone, _ = cpu_time(lambda scan=scan: _inner_loop(scan.tiles, scan.ruler, probes, repeats))
        rates = found.tested / seconds / 1e9, repeats * BATCH * WIDTH / alone / 1e9
        row(size, found.tested / problem.table.enemy_pairs, *rates, rates[0] / rates[1])


def layers() -> None:
    """What layer keys do for a scan on all attributes, and what they cost a whole search."""
    heading(
        "With layer keys, as a multiple of the figure without",
        *("table", "delta", "pairs tested", "those if sorted by layer", "time of a search"),
        "used",
    )
    sort = tiling._sort_into_runs
    for name in available(["magic", "shuttle", "250000x9", "1000000x9"]):
        table = decision_table(name)
        for delta in (0.03, 0.15):
            space, everything = Space(table, delta, "euclidean", Workers()), range(table.width)

            def tested(keys: Any, space: Space = space, everything: range = everything) -> int:
                tiles = make_tiles(space, everything, layers=keys)
                return TileScan(space, everything, tiles).count().tested

            without, skipping = tested(None), tested(space.layers)
            with patch.object(
                tiling, "_sort_into_runs", lambda *given, own=space: sort(*given[:-1], own.layers)
            ):
                in_bands = tested(space.layers)
            boxed = make_tiles(space, everything)
            is_used = estimates.layered_if_cheap(space, everything, boxed) is not boxed
            off = {"layer keys": (estimates, "_FEWEST_STEPS_FOR_LAYERS", math.inf)}
            with patch.object(estimates, "_FEWEST_STEPS_FOR_LAYERS", 0):
                _, time_without = in_turns(partial(search, table, delta), off, 60)
            row(name, delta, skipping / without, in_bands / without, 1 / time_without, str(is_used))


if __name__ == "__main__":
    for part in (switches, rate, layers):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
