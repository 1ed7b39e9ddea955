"""Leaves out a numeric attribute whose gaps are those of another.

It would double that one's weight in a distance, and both would then seem indispensable.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.attributes import COPY_TOLERANCE, Copy, NumericAttribute
from duckrough.table.columns import finite_range
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.fit import Encoded
from duckrough.table.roles import COPY, Role
from duckrough.table.source import Source


def without_copies(
    source: Source,
    encoded: Encoded,
    costs: Mapping[str, float] | None = None,
    settled: Collection[str] = (),
) -> Encoded:
    """Of copies the cheapest stays, and of those the first. So do all that are `settled`."""
    fit, table, options = encoded.fit, encoded.table, encoded.fit.options
    if options.attributes is not None or table.size < FEWEST_TO_JUDGE:
        return encoded
    values = table.values
    if options.bins is not None:  # Columns that differ may well share all their bins.
        values = replace(fit, options=replace(options, bins=None)).encode(source).table.values
    numeric = {
        at: own for at, own in enumerate(fit.attributes) if isinstance(own, NumericAttribute)
    }
    names, staying = table.names, {*settled, *source.names(options.keep, "keep")}
    order = sorted(
        numeric, key=lambda at: (names[at] not in settled, (costs or {}).get(names[at], 1))
    )
    copies, roles = dict(fit.copies), dict(fit.roles)
    for at, original, is_mirrored in _lookalikes(values, order):
        name, other = names[at], names[original]
        if name in staying or name in copies or other in copies:
            continue
        if options.missing == "drop":  # Without the column, the rows that it lacks would return.
            rows = fit.decision.known_rows(source.column(fit.decision.name, "decision"))
            if np.diff(np.isnan(fit.project([at, original]).read(source, rows)), axis=0).any():
                continue
        copies[name] = Copy.of(numeric[at], numeric[original], is_mirrored)
        roles[name] = Role("ignored", COPY + other)
    if len(copies) == len(fit.copies):
        return encoded
    others = [at for at, name in enumerate(names) if name not in copies]
    fit = replace(fit.project(others), roles=roles, copies=copies)
    return Encoded(table.project(others), encoded.rows, fit)


def _lookalikes(values: Array, order: list[int]) -> Iterator[tuple[int, int, bool]]:
    """Each attribute with the first one in the order that has its gaps, and whether mirrored.

    Only those are compared whose sums under the same random weights agree.
    """
    weights = np.random.default_rng(0).random((values.shape[1],))
    weights -= weights.mean()  # So a shift adds nothing to a sum.
    weights /= np.abs(weights).sum()
    with np.errstate(over="ignore", invalid="ignore"):
        lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        sums = np.einsum("ij,j", values, weights)
        slacks = COPY_TOLERANCE * highs - COPY_TOLERANCE * lows  # The range itself may overflow.
        # A missing value counts as the middle of the range, which a mirror leaves in its place.
        for at in np.flatnonzero(np.isnan(sums)).tolist():
            sums[at] = np.nan_to_num(values[at], nan=lows[at] / 2 + highs[at] / 2) @ weights
        sums, slacks, is_first = np.abs(sums[order]), slacks[order], np.ones(len(order), bool)
        for place, at in enumerate(order):
            is_near = is_first[:place] & (np.abs(sums[:place] - sums[place]) <= slacks[place])
            for other in (order[own] for own in is_near.nonzero()[0]):
                if (sign := _sign(values[at], values[other], slacks[place])) is not None:
                    is_first[place] = False
                    yield at, other, sign < 0
                    break


def _sign(first: Array, second: Array, slack: float) -> int | None:
    """1 if two attributes differ only by a shift, and -1 if one is also mirrored."""
    if not np.array_equal(np.isnan(first), np.isnan(second)):
        return None
    ends = {sign: finite_range(first - sign * second) for sign in (1, -1)}
    return next((sign for sign, (low, high) in ends.items() if high - low <= slack), None)
