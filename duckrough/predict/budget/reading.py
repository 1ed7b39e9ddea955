"""One set of rows for all the decisions of a budget."""

from dataclasses import replace

import numpy as np

from duckrough.errors import RoughError, listed, shown
from duckrough.options import Options
from duckrough.predict.budget.bundles import Bundles, bundles_of_columns, named_bundle
from duckrough.predict.reading import read_to_predict
from duckrough.predict.rows import Rows
from duckrough.runtime.workers import Workers
from duckrough.table.decision import find_decision
from duckrough.table.fitting import NO_ROWS
from duckrough.table.source import Source

_SAMPLE = 20_000


def read_budget(source: Source, options: Options, workers: Workers) -> tuple[list[Rows], Bundles]:
    """Each decision's rows, which differ only in their targets. No decision predicts another."""
    if not source.size:
        raise RoughError(NO_ROWS)
    names = source.names(options.decisions, "decision") or [find_decision(source, options)[0].name]
    by_column = bundles_of_columns(source, options, names)
    kept = {named_bundle(name, "keep", by_column) for name in options.keep}
    keep = tuple(name for name, bundle in by_column.items() if bundle in kept)
    readings = []
    for name in names:
        others = (own for own in names if own != name)
        own = replace(options, keep=keep, exclude=(*options.exclude, *others))
        own = replace(own, decision=name) if options.decisions else own
        readings.append(read_to_predict(source, own, workers))
    # Rows that are alike for one decision are held out together for all.
    strictest = max(readings, key=lambda reading: len(reading.table.blocks.axes))
    rows = Rows.of(strictest.source, strictest)
    decisions = []
    for encoded in readings:
        reader = encoded.fit.decision
        cells = find_decision(encoded.source, encoded.fit.options)[0].on_rows(rows.positions)
        target = reader.read(cells) if len(names) > 1 else rows.target
        decisions.append(replace(rows, fit=replace(rows.fit, decision=reader), target=target))
    complete = np.flatnonzero(np.all([own.target.is_known for own in decisions], axis=0))
    if len(complete) < 2:
        raise RoughError(
            f"too few rows have a value in each of {listed(list(map(shown, names)))}; "
            "ask about one decision at a time"
        )
    numbered = replace(rows, positions=np.arange(rows.size)).take(complete)
    drawn = numbered.drawn(options.sample or _SAMPLE, np.random.default_rng(options.seed))
    at = drawn.positions
    decisions = [
        replace(drawn, positions=rows.positions[at], fit=own.fit, target=own.target.take(at))
        for own in decisions
    ]
    return decisions, Bundles(by_column, rows.fit.names, options)
