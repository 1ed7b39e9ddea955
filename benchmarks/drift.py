"""How often `rough_drift` and a tracked selection cry wolf, and how soon they tell a change.

python -m benchmarks.drift [part ...] [--seed N] [--processes N]
"""

import argparse
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from benchmarks.data import available, load
from benchmarks.drift_streams import (
    CHANGE,
    FAILING,
    NIGHT,
    QUIET,
    WINDOW,
    shipments,
    upserted,
    with_fixed_rule,
)
from benchmarks.harness import heading, row
from duckrough.drift.monitor import Monitor
from duckrough.drift.report import DriftReport, drift_report
from duckrough.drift.review import Review, review, start
from duckrough.drift.window import Shortage
from duckrough.options import Options
from duckrough.predict.reading import read_to_predict
from duckrough.predict.selection.selecting import select
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.columns import Column
from duckrough.table.source import Source

# {table: the rows of its window}
WINDOWS = {
    "business/attrition": 1000,
    "business/churn": 2000,
    "business/credit": 2000,
    "business/flights": 5000,
    "business/lending": 4000,
    "numeric/ames": 1000,
    "numeric/communities": 1000,
    "numeric/grid_stability": 1000,
    "numeric/power_plant": 3000,
    "numeric/protein": 2000,
    "magic": 1000,
    "pendigits": 1000,
    "shuttle": 5000,
    "spambase": 1000,
    "winequality_white": 1000,
    "discrete/mushroom": 1000,
}
SMALL_TABLES = ["numeric/concrete", "numeric/airfoil", "wdbc", "heart", "credit_approval"]
SERIES = [
    f"ordered/{name}" for name in ("beijing", "chicago", "hotel", "occupancy", "pump", "sp500")
]
QUIET_NIGHTS = 60
LARGEST_HALF = 1000
TURNOVER = 10  # The nights in which a window is replaced.
SIZES, SHARES = (1000, 2500, 5000), (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)
WORKERS = Workers()

Change = Callable[[pa.Table], pa.Table]


@cache
def table_of(name: str) -> pa.Table:
    """With a column of noise, so that there is always one that does not predict."""
    table = load(name)
    random = np.random.default_rng(0)
    table = table.take(random.permutation(len(table))[:60_000]).combine_chunks()
    return table.add_column(0, "spare", pa.array(random.random(len(table))))


@cache
def types_of(schema: pa.Schema) -> list[str]:
    return [str(kind) for kind in duckdb.from_arrow(schema.empty_table()).types]


def source_of(table: pa.Table) -> Source:
    columns = zip(table.column_names, types_of(table.schema), table.columns, strict=True)
    return Source([Column(name, kind, cells.combine_chunks()) for name, kind, cells in columns])


def numbers(table: pa.Table, name: str) -> Array:
    return np.asarray(table[name].cast(pa.float64()).to_numpy(), float)


def with_column(table: pa.Table, name: str, cells: Any) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, [cells])


class Stream:
    """A tracked window. Each night its oldest tenth gives way to rows that are not in it."""

    def __init__(self, table: pa.Table, size: int, seed: int) -> None:
        self.table, self.random = table, np.random.default_rng([seed, size, len(table)])
        self.options = Options(decision=table.column_names[-1])
        self._rows = self.random.permutation(len(table))[:size]
        self.window = table.take(self._rows)
        self.monitor: Monitor = start(source_of(self.window), self.options, WORKERS).monitor

    def nights(
        self, count: int, table: pa.Table | None = None, weights: Array | None = None
    ) -> Iterator[Review]:
        """The new rows may come from a changed table, and be drawn with weights."""
        table, step = self.table if table is None else table, len(self._rows) // TURNOVER
        for _ in range(count):
            chances = np.ones(len(table)) if weights is None else weights.copy()
            chances[self._rows] = 0
            new = self.random.choice(len(table), step, False, chances / chances.sum())
            self._rows = np.append(self._rows[step:], new)
            self.window = pa.concat_tables([self.window.slice(step), table.take(new)])
            found = review(self.monitor, source_of(self.window), self.options, WORKERS)
            self.monitor = found.monitor
            yield found

    def measured(self, is_selected: bool) -> list[str]:
        """The numeric columns with many values, in the answer or outside it."""
        table, chosen = self.table, self.monitor.attributes
        return [
            name
            for name in (chosen if is_selected else table.column_names[:-1])
            if (name in chosen) == is_selected
            and self._is_number(name)
            and not table[name].null_count
            and np.unique(numbers(table, name), return_counts=True)[1].max() < len(table) / 4
        ]

    def _is_number(self, name: str) -> bool:
        kind = self.table[name].type
        return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))

    def outsider(self) -> str:
        """A column that is not in the answer, and no substitute for one that is."""

        def ranks(name: str) -> Array:
            return np.unique(numbers(self.table, name), return_inverse=True)[1]

        insiders = [ranks(name) for name in self.monitor.attributes if self._is_number(name)]
        names = [
            name
            for name in self.measured(False)
            if all(abs(np.corrcoef(ranks(name), other)[0, 1]) < 0.5 for other in insiders)
        ]
        return str(self.random.choice(names))


def decided_by(table: pa.Table, name: str, share: float, random: np.random.Generator) -> pa.Table:
    """A share of the rows exchange their decisions, so that those rise with a column."""
    decision, rows = table.column_names[-1], np.arange(len(table))
    ranks = np.unique(table[decision].to_numpy(zero_copy_only=False), return_inverse=True)[1]
    drawn = random.permutation(len(table))[: round(share * len(table))]
    by_column = drawn[np.argsort(numbers(table, name)[drawn], kind="stable")]
    rows[by_column] = drawn[np.argsort(ranks[drawn], kind="stable")]
    return with_column(table, decision, table[decision].take(rows).combine_chunks())


def shuffled(table: pa.Table, name: str, random: np.random.Generator) -> pa.Table:
    return with_column(
        table, name, table[name].take(random.permutation(len(table))).combine_chunks()
    )


def fresh_selection(window: pa.Table, options: Options) -> list[str]:
    encoded = read_to_predict(source_of(window), options, WORKERS)
    found = select(encoded.table, encoded.fit.options, [], WORKERS)
    return list(found.steps(encoded.table.names)[0])


def compared(baseline: pa.Table, table: pa.Table) -> DriftReport:
    options = Options(decision=table.column_names[-1])
    return drift_report(source_of(baseline), source_of(table), options, WORKERS)


def changes(baseline: pa.Table, table: pa.Table) -> dict[str, str]:
    findings = compared(baseline, table).findings
    return {item.attribute: item.change for item in findings if item.change}


def is_alert(found: Review) -> bool:
    return found.action == "drifted"


def reviews_of(rows: pa.Table, size: int = WINDOW) -> Iterator[Review]:
    """Of a window that slides over the rows in their order."""
    firsts = range(0, len(rows) - size + 1, size // TURNOVER)
    return followed(rows.slice(first, size) for first in firsts)


def followed(tables: Iterable[pa.Table]) -> Iterator[Review]:
    """The reviews of all tables but the first."""
    rest = iter(tables)
    options = Options(decision=(first := next(rest)).column_names[-1])
    monitor = start(source_of(first), options, WORKERS).monitor
    for table in rest:
        try:
            found = review(monitor, source_of(table), options, WORKERS)
        except Shortage:  # A class has all but gone, which a tracker shows as its problem.
            return
        monitor = found.monitor
        yield found


def quiet_stream(name: str, seed: int) -> tuple[int, int]:
    """The nights and the alerts."""
    size = WINDOW + QUIET_NIGHTS * NIGHT
    rows = QUIET[name](size, seed) if name in QUIET else with_fixed_rule(load(name), size, seed)
    alerts = list(map(is_alert, reviews_of(rows)))
    return len(alerts), sum(alerts)


def failing_stream(name: str, seed: int) -> tuple[int | None, int, str | None, str]:
    """The night of the first alert, the alerts, its note, and what `rough_drift` says."""
    rows = FAILING[name](CHANGE + WINDOW + 2 * NIGHT, seed)
    reviews = list(reviews_of(rows))
    before = (CHANGE - WINDOW) // NIGHT
    alerts = [(night - before, item) for night, item in enumerate(reviews, 1) if is_alert(item)]
    try:
        report = compared(rows.slice(0, WINDOW), rows.slice(CHANGE, WINDOW))
        found = [f"{item.attribute} {item.change}" for item in report.findings if item.change]
        said = ", ".join(found) or ("a verdict" if report.verdict else "nothing")
    except Shortage:
        said = "an error"
    if not alerts:
        return None, 0, None, said
    return alerts[0][0], len(alerts), alerts[0][1].note.split(". The answer")[0], said


def quiet_nights(name: str) -> int:
    """More of those that take less time."""
    return 26 if table_of(name).num_columns > 14 else 62


def halvings(name: str) -> int:
    return 18 if name in SMALL_TABLES else 7


def quiet(name: str, seed: int) -> tuple[int, float]:
    """The alerts, and the CPU time of a review over that of a selection."""
    stream = Stream(table_of(name), WINDOWS[name], seed)
    alerts, reviewing, selecting = 0, 0.0, 0.0
    for night in range(quiet_nights(name)):
        started = time.process_time()
        alerts += is_alert(next(stream.nights(1)))
        if night % 8 == 7:
            reviewed = time.process_time()
            fresh_selection(stream.window, stream.options)
            reviewing += reviewed - started
            selecting += time.process_time() - reviewed
    return alerts, reviewing / selecting


def halves(name: str, seed: int) -> int:
    table, random, found = table_of(name), np.random.default_rng(seed), 0
    size = min(len(table) // 2, LARGEST_HALF)
    for _ in range(halvings(name)):
        rows = random.permutation(len(table))
        found += bool(compared(table.take(rows[:size]), table.take(rows[size : 2 * size])).verdict)
    return found


class Planted(NamedTuple):
    night: int | None  # Of the alert that told it.
    alerts: int
    dead: int  # Columns of the last answer, besides the one that decides.
    dead_if_fresh: int


def planted(name: str, seed: int, has_cause: bool) -> Planted:
    stream = Stream(table_of(name), WINDOWS[name], seed)
    table, cause = stream.table, stream.outsider() if has_cause else None
    if cause is None:
        table = shuffled(table, table.column_names[-1], stream.random)
    else:
        table = decided_by(table, cause, 1.0, stream.random)
    reviews = list(stream.nights(TURNOVER, table))
    told = (
        night
        for night, found in enumerate(reviews, 1)
        if is_alert(found) and (cause is None or cause in found.monitor.attributes)
    )
    return Planted(
        next(told, None),
        sum(is_alert(found) for found in reviews),
        len(set(stream.monitor.attributes) - {cause}),
        len(set(fresh_selection(stream.window, stream.options)) - {cause}),
    )


def harmless(name: str, seed: int) -> list[int]:
    """The alerts in each kind of change that leaves the causes alone."""
    table, size = table_of(name), WINDOWS[name]
    stream = Stream(table, size, seed)
    leader, other = stream.measured(True)[0], stream.outsider()
    values = numbers(table, leader)
    table = with_column(with_column(table, other, numbers(table, other)), leader, values)
    noisy = values + stream.random.normal(size=len(table)) * _spread(values) / 20

    def alerts(before: pa.Table, after: pa.Table, weights: Array | None = None) -> int:
        nights = Stream(before, size, seed).nights(TURNOVER, after, weights)
        return sum(is_alert(found) for found in nights)

    return [
        # An unused column gets another unit, and the best one's high values get commoner.
        alerts(
            table,
            with_column(table, other, 3 * numbers(table, other) + 100),
            np.where(values > np.median(values), 3.0, 1.0),
        ),
        alerts(table, with_column(table, leader, values + _spread(values))),
        # The best column has a noisy copy. Then the two change places.
        alerts(
            table.add_column(0, "copy", [noisy]),
            with_column(table, leader, noisy).add_column(0, "copy", [values]),
        ),
    ]


def _spread(values: Array) -> float:
    low, high = np.quantile(values, [0.16, 0.84])
    return float(high - low) / 2


def smallest(name: str, seed: int, size: int) -> float:
    """The least share of rows that another column must decide for `rough_drift` to name it."""
    table, random = table_of(name), np.random.default_rng(seed)
    rows = random.permutation(len(table))
    baseline, later = table.take(rows[:size]), table.take(rows[size : 2 * size])
    low, high = 0, len(SHARES)
    while low < high:
        middle = (low + high) // 2
        found = changes(baseline, decided_by(later, "spare", SHARES[middle], random))
        low, high = (low, middle) if found.get("spare") == "gained" else (middle + 1, high)
    return SHARES[low] if low < len(SHARES) else np.inf


@dataclass(frozen=True)
class Run:
    pool: ProcessPoolExecutor
    seed: int

    def each(self, case: Callable[..., Any], names: Sequence[str], **given: Any) -> dict[str, Any]:
        names = available(list(names))
        results = self.pool.map(partial(case, seed=self.seed, **given), names)
        return dict(zip(names, results, strict=True))


def report_quiet(run: Run) -> None:
    results = run.each(quiet, list(WINDOWS))
    heading("Nothing changes", "Table", "Window", "Nights", "Alerts", "Review / selection")
    for name, (alerts, cost) in results.items():
        row(name, WINDOWS[name], quiet_nights(name), alerts, cost)
    alerts, costs = zip(*results.values(), strict=True)
    print(f"\n{sum(alerts)} alerts in {sum(map(quiet_nights, results))} nights (goal: 1 in 1,000).")
    print(f"A review is {np.median(costs):.2f} selections, {max(costs):.2f} at most (goal: 1.5).")


def report_streams(run: Run) -> None:
    names = [*QUIET, *available(SERIES)]
    results = list(run.pool.map(partial(quiet_stream, seed=run.seed), names))
    heading("Quiet streams, in their own order", "Stream", "Nights", "Alerts")
    for name, result in zip(names, results, strict=True):
        row(name, *result)
    nights, alerts = np.sum(results, axis=0)
    print(f"\n{alerts} alerts in {nights} nights (goal: 1 in 1,000).")


def report_failures(run: Run) -> None:
    results = run.pool.map(partial(failing_stream, seed=run.seed), FAILING)
    title = "Failing streams (goal: one alert, within three nights)"
    heading(title, "Stream", "Told on night", "Alerts", "Note", "rough_drift")
    for name, result in zip(FAILING, results, strict=True):
        row(name, *result)


def lost_labels(name: str, seed: int) -> tuple[int | None, int]:
    """Half of the rarer class is recorded as the commoner one."""
    stream = Stream(table_of(name), WINDOWS[name], seed)
    decision = stream.table.column_names[-1]
    labels = stream.table[decision].to_numpy(zero_copy_only=False)
    classes, sizes = np.unique(labels, return_counts=True)
    labels = np.where(stream.random.random(len(labels)) < 0.5, classes[sizes.argmax()], labels)
    table = with_column(stream.table, decision, pa.array(labels, stream.table[decision].type))
    alerts = np.flatnonzero(list(map(is_alert, stream.nights(TURNOVER, table)))) + 1
    return next(iter(alerts.tolist()), None), len(alerts)


def report_labels(run: Run) -> None:
    results = run.each(lost_labels, ["business/churn", "business/credit", "magic", "spambase"])
    heading("Half of the positive labels are lost", "Table", "Told on night", "Alerts")
    for name, result in results.items():
        row(name, *result)


def confined(region: int | None, seed: int) -> list[int]:
    """The nights of the alerts. With no region, it is the last of 200 columns that changes."""
    size, width = (5000, 199) if region is None else (10_000, 5)
    rows = shipments(size + size // 2, seed, size, region, width)
    return [night for night, found in enumerate(reviews_of(rows, size), 1) if is_alert(found)]


def report_confined(run: Run) -> None:
    regions = [None, *range(1, 21)]
    wide, *small = run.pool.map(partial(confined, seed=run.seed), regions)
    heading(
        "Confined changes (goal: each told once, within two nights)", "Case", "Nights of alerts"
    )
    row("The last of 200 columns", str(wide))
    for nights in sorted(set(map(tuple, small))):
        row(f"{small.count(list(nights))} of the 20 regions with 3% of the rows", str(list(nights)))


def year_of_upserts(has_key: bool, seed: int) -> int:
    return sum(map(is_alert, followed(upserted(365, seed, has_key))))


def report_upserts(run: Run) -> None:
    keyed, keyless = run.pool.map(partial(year_of_upserts, seed=run.seed), (True, False))
    print(f"\nA year of upserts gives {keyed} alerts with a key, {keyless} without (goal: none).")


def report_halves(run: Run) -> None:
    results = run.each(halves, [*WINDOWS, *SMALL_TABLES])
    total, calls = sum(results.values()), sum(map(halvings, results))
    print(f"\nRandom halves show a change in {total} of {calls} calls (goal: 1 in 100).")
    print("".join(f"{name}: {count}\n" for name, count in results.items() if count), end="")


def report_planted(run: Run) -> None:
    for title, has_cause in (("Another column decides", True), ("Nothing predicts", False)):
        results = run.each(planted, list(WINDOWS), has_cause=has_cause)
        heading(title, "Table", "Told on night", "Alerts", "Dead columns", "In a fresh selection")
        for name, result in results.items():
            row(name, *result)
        soon = sum((item.night or TURNOVER) <= 3 for item in results.values())
        clean = sum(not item.dead for item in results.values())
        once = sum(item.alerts == 1 for item in results.values())
        print(f"\nOf {len(results)}, {soon} are told within three nights, {once} once (goal: all),")
        print(f"and {clean} have no dead column once the window has passed (goal: all).")


def report_harmless(run: Run) -> None:
    results = run.each(harmless, list(WINDOWS)[::2])
    heading(
        "Alerts in ten nights (goal: none)",
        "Table",
        "Other rows get common",
        "The best column shifts",
        "A copy takes over",
    )
    for name, result in results.items():
        row(name, *result)


def report_smallest(run: Run) -> None:
    names = ["business/flights", "numeric/protein", "magic"]
    results = [run.each(smallest, names, size=size) for size in SIZES]
    title = "The least share of rows that another column must decide"
    heading(title, "Table", *(f"{size:,} rows" for size in SIZES))
    for name in names:
        row(name, *(f"{shares[name]:.0%}" for shares in results))


PARTS = {
    "quiet": report_quiet,
    "streams": report_streams,
    "failures": report_failures,
    "labels": report_labels,
    "confined": report_confined,
    "upserts": report_upserts,
    "halves": report_halves,
    "planted": report_planted,
    "harmless": report_harmless,
    "smallest": report_smallest,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    if not available(list(WINDOWS)):
        return
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Each process has one core.
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        for part in arguments.parts or PARTS:
            PARTS[part](Run(pool, arguments.seed))


if __name__ == "__main__":
    main()
