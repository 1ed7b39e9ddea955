"""The option `weight`, by which one row stands for many.

Such a row is learned from as several copies. Cross-validation can then hold out some of them, as
it would some of the rows that they stand for.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.predict.dependence.finding import find_blocks
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks
from duckrough.table.columns import Column
from duckrough.table.decision import find_decision
from duckrough.table.fit import Encoded
from duckrough.table.source import Source

_MOST_COPIES = 50_000  # Validation and selection would draw no more rows than these.


def _given_weights(source: Source, name: str) -> Array:
    column = source.column(name, "weight")
    if source.size and not column.holds_numbers:
        raise RoughError(f"weight names {shown(column.name)}, which holds no numbers; name another")
    weights = column.numbers()
    if len(wrong := np.flatnonzero(~(weights >= 0))):
        raise RoughError(
            f"the weight {shown(column.name)} is negative, missing or infinite in row "
            f"{source.positions[wrong[0]] + 1:,}; correct it, or make it 0 to skip that row"
        )
    return weights


def with_weights(source: Source, options: Options) -> Source:
    if options.weight is None or not source.size:
        return source
    weights = _given_weights(source, options.weight) * source.weights
    if not weights.any():
        raise RoughError(f"the weight {shown(options.weight)} is 0 in every row; name another")
    # Weights that add up to less than the rows, such as shares, say only how the rows compare.
    weights /= min(weights[weights > 0].mean(), 1)
    decision = find_decision(source, options)[0]
    if not weights.all():  # A row without a decision is no object.
        cells = decision.cells.take(pa.array(np.arange(source.size), mask=weights == 0))
        skipping = Column(decision.name, decision.sql_type, cells)
        source = replace(
            source, columns=[skipping if own is decision else own for own in source.columns]
        )
    return replace(source, given_weights=weights)


def with_rows_repeated(
    source: Source, encoded: Encoded, copies: Array, workers: Workers
) -> Encoded:
    """Each object as often as its row has copies."""
    if source.given_weights is None:
        return encoded
    copied = _taken(encoded, np.repeat(np.arange(len(encoded.rows)), copies[encoded.rows]))
    if encoded.table.blocks.are_independent:
        blocks = blocks_of_copies(source, copied, workers)
        copied = replace(copied, table=replace(copied.table, blocks=blocks))
    return copied


def in_copies(source: Source, options: Options, evenly: bool) -> tuple[Source, Array]:
    """The source with the weight of each of a row's copies, and [row]: their number.

    With `evenly` all copies weigh the same, for the methods that only count objects.
    """
    source = with_weights(source, options)
    if (weights := source.given_weights) is None:
        return source, np.ones(source.size, int)
    unit = max(weights.sum() / max(_MOST_COPIES, np.count_nonzero(weights)), 1)
    if evenly:  # Systematic sampling rounds each row up or down, and favours none.
        start = np.random.default_rng(options.seed).random()
        copies = np.diff(np.floor(np.cumsum(weights / unit) + start), prepend=0)
    elif (weights % 1).any():
        # They count no rows, so a held-out copy would only repeat a learned one.
        copies = np.ones(len(weights))
    else:
        copies = np.maximum(weights // unit, 1)
    each = np.full(len(weights), unit) if evenly else weights / copies
    return replace(source, given_weights=each), copies.astype(int)


def blocks_of_copies(source: Source, encoded: Encoded, workers: Workers) -> Blocks:
    """The copies of a row lie side by side, so they are shuffled, or would look like a series."""
    order = np.arange(len(encoded.rows))
    if (np.diff(encoded.rows) == 0).any():
        order = np.random.default_rng(0).permutation(order)
    blocks = find_blocks(source, _taken(encoded, order), encoded.fit.options, workers)
    return blocks.take(np.argsort(order))


def _taken(encoded: Encoded, objects: Array) -> Encoded:
    return Encoded(encoded.table.take(objects), encoded.rows[objects], encoded.fit)
