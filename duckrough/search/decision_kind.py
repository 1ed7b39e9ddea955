"""Whether a decision is classes or a number, for the functions that take both."""

from dataclasses import replace

import numpy as np

from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.table.decision import MAX_CLASSES, find_decision, holds_numbers
from duckrough.table.source import Source

_MOST_PLAIN_CLASSES = 20


def with_decision_kind(source: Source, options: Options, workers: Workers) -> Options:
    """The options with `decision_kind` settled."""
    if options.decision_kind is not None or not source.size:
        return options
    column, _ = find_decision(source, options)
    if not holds_numbers(column):
        return replace(options, decision_kind="class")
    numbers = column.numbers()
    numbers = numbers[~np.isnan(numbers)]
    most = max(min(len(numbers) / 2, MAX_CLASSES), _MOST_PLAIN_CLASSES)
    return replace(options, decision_kind="number" if len(np.unique(numbers)) > most else "class")
