"""Streams of rows for `benchmarks.drift`: some in which the rule holds, and some that fail.

The label is 2a + 1.5b + logistic noise > 0, beside three columns of noise.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array

WINDOW, NIGHT = 2000, 200
CHANGE = WINDOW + 3 * NIGHT  # The first row after a change.


class Feed:
    def __init__(self, size: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.columns = {name: self.normal(size) for name in "abcde"}
        self.time = np.arange(size)
        self.is_later = self.time >= CHANGE

    def normal(self, size: int | None = None) -> Array:
        return self.random.normal(size=size or len(self.time))

    def season(self, length: int = 8000) -> Array:
        return 3 * np.sin(2 * np.pi * self.time / length) + self.normal() / 10

    def slow(self, memory: int = 500) -> Array:
        """An autoregression of unit variance."""
        kernel = np.exp(-np.arange(5 * memory) / memory)
        noise = self.normal(len(self.time) + len(kernel) - 1)
        return np.convolve(noise, kernel / np.linalg.norm(kernel), "valid")

    def given(self, **columns: Array) -> "Feed":
        self.columns |= columns
        return self

    def labelled(self, shift: Any = 0, **later: float) -> "Feed":
        """`later` has the weights that differ after the change."""
        weights = dict.fromkeys("cde", 0.0) | {"a": 2, "b": 1.5}
        signal = sum(
            np.where(self.is_later, later.get(name, weight), weight) * self.columns[name]
            for name, weight in weights.items()
        )
        return self.given(y=signal + shift + self.random.logistic(size=len(self.time)) > 0)

    def recorded(self, name: str, fault: Callable[[Array], Any]) -> "Feed":
        cells = self.columns[name]
        return self.given(**{name: np.where(self.is_later, fault(cells), cells)})

    def halved(self, labels: Array) -> Array:
        return labels & (self.normal() > 0)


def _streams(**makers: Callable[[Feed], Feed]) -> dict[str, Callable[[int, int], pa.Table]]:
    def stream(make: Callable[[Feed], Feed]) -> Callable[[int, int], pa.Table]:
        return lambda size, seed: pa.table(
            {
                name: pa.array(cells, from_pandas=True)
                for name, cells in make(Feed(size, seed)).columns.items()
            }
        )

    return {name.replace("_", " "): stream(make) for name, make in makers.items()}


QUIET = _streams(
    nothing_changes=lambda feed: feed.labelled(),
    seasons=lambda feed: feed.given(a=feed.season()).labelled(),
    slow_series=lambda feed: feed.given(a=feed.slow(), b=feed.slow(), c=feed.slow()).labelled(),
    a_class_gets_rarer=lambda feed: feed.given(c=feed.time / 3000 + feed.normal() / 10).labelled(
        -feed.time / 2500
    ),
    a_class_is_rare_at_once=lambda feed: feed.labelled(-4 * feed.is_later),
    another_unit=lambda feed: feed.labelled().recorded("a", lambda a: 1000 * a),
    another_origin=lambda feed: feed.labelled().recorded("a", lambda a: 1.8 * a + 2),
)
FAILING = _streams(
    a_is_NULL=lambda feed: feed.labelled().recorded("a", lambda _: np.nan),
    a_is_stuck_at_0=lambda feed: feed.labelled().recorded("a", lambda _: 0),
    a_is_noise=lambda feed: feed.labelled(a=0),
    half_of_the_positives_are_lost=lambda feed: feed.labelled().recorded("y", feed.halved),
    all_labels_are_negative=lambda feed: feed.labelled().recorded("y", lambda _: False),
    labels_are_inverted=lambda feed: feed.labelled().recorded("y", np.logical_not),
    the_effect_of_a_reverses=lambda feed: feed.labelled(a=-2),
    c_predicts_too=lambda feed: feed.labelled(c=1.5),
    c_replaces_b=lambda feed: feed.labelled(b=0, c=1.5),
    b_reverses_amid_seasons=lambda feed: feed.given(a=feed.season()).labelled(b=-1.5),
)


def shipments(
    size: int, seed: int, change: int, region: int | None = None, width: int = 2
) -> pa.Table:
    """About 10% fail. From `change` on 90% of a region do, or else the last column predicts too.

    Region 0 has 40% of the rows, and each of the other 20 has 3%.
    """
    random = np.random.default_rng([seed, region or 0])
    columns = {f"x{at}": random.normal(size=size) for at in range(width - 1)}
    regions, last = random.choice(21, size, p=[0.4, *[0.03] * 20]), random.normal(size=size)
    effects = 1.5 * last if region is None else 5.0 * (regions == region)
    odds = columns["x0"] - 2.5 + effects * (np.arange(size) >= change)
    named = {"region": np.char.add("r", regions.astype(str)), "last": last}
    return pa.table(columns | named | {"y": odds + random.logistic(size=size) > 0})


def upserted(nights: int, seed: int, has_key: bool) -> Iterator[pa.Table]:
    """A table of customers on each night. Some join, and those who have stayed are billed.

    Now and then only one plan is billed, or a few labels are corrected.
    """
    random, size = np.random.default_rng(seed), WINDOW + 10 * nights
    plan, usage = random.choice(["basic", "plus", "pro"], size), random.normal(size=size)
    odds, total = 1.5 * usage + (plan == "basic") - 1.5, random.gamma(2, 50, size).round(2)
    left = odds + random.logistic(size=size) > 0
    for night in range(nights + 1):
        is_billed = ~left & (random.random(size) < 0.1 if night % 7 else plan == "pro")
        total = total + 0.01 * is_billed
        left = np.where(random.random(size) < 0.002, odds + random.logistic(size=size) > 0, left)
        key = {"id": np.arange(size)} if has_key else {}
        table = pa.table(key | {"plan": plan, "usage": usage, "total": total, "y": left})
        yield table.slice(0, WINDOW + 10 * night)


def with_fixed_rule(series: pa.Table, size: int, seed: int) -> pa.Table:
    """A stretch of a real series, whose label follows from two of its numbers, drawn at random."""
    random, rows = np.random.default_rng(seed), series.drop_columns(series.column_names[-1])
    numbers = [
        np.asarray(cells.to_numpy(), float)
        for cells in rows.columns
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
    ]
    numbers = [cells for cells in numbers if len(np.unique(cells)) > 30]
    first = random.integers(max(len(rows) - size, 0) + 1)
    drawn = (numbers[place][first : first + size] for place in random.permutation(len(numbers))[:2])
    a, b = (np.nan_to_num((cells - np.nanmean(cells)) / np.nanstd(cells)) for cells in drawn)
    labels = 2 * a + 1.5 * b + random.logistic(size=len(a)) > 0
    return rows.slice(first, size).append_column("y", pa.array(labels))
