"""When a fit is outgrown: it had few rows or values, or an ignored column starts to matter."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from hashlib import blake2b

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.store.rows import VALUES
from duckrough.table.attributes import Attribute, Copy, NumericAttribute
from duckrough.table.columns import Column
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.fitting import Labelled
from duckrough.table.roles import CONSTANT, COUNTER, EMPTY, Role
from duckrough.table.source import Source
from duckrough.tracking.reduct.change import Change
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.state import IgnoredColumns, ProvisionalRange, State

MATURE = 10_000  # A range that was fitted on this many values stays.


def _is_due(fitted: int, now: int, state: State) -> bool:
    """A range of few values says little about those to come."""
    has_doubled = fitted < MATURE and now >= 2 * fitted and state.fit.options.scale != "none"
    return fitted < FEWEST_TO_JUDGE or has_doubled


def is_table_due(state: State, objects: int) -> bool:
    return _is_due(state.fitted_objects, objects, state)


def provisional_due(ledger: Ledger, change: Change) -> list[str]:
    """The provisional attributes whose values have changed enough to fit them anew."""
    state, stored, due = ledger.state, ledger.rows.floats, []
    for name, (fitted, default) in state.provisional.items():
        cell = VALUES + state.fit.names.index(name)
        came = _values(change.added.floats[change.inserted, cell], default)
        went = _values(stored[change.deleted, cell], default)
        if not np.array_equal(came, went):
            now = len(_values(stored[ledger.slots, cell], default)) + len(came) - len(went)
            due += [name] * _is_due(fitted, now, state)
    return due


def provisional_attributes(
    table: DecisionTable, joined: Collection[str], known: Mapping[str, ProvisionalRange]
) -> dict[str, ProvisionalRange]:
    """Those known as such, those that have just been fitted alone, and any with few values."""
    provisional = {}
    for name, values, is_categorical in zip(
        table.names, table.values, table.categorical, strict=True
    ):
        default = _default(values) if name in joined and not is_categorical else None
        count = int(np.count_nonzero(_is_value(values, default)))
        if name in known and name not in joined:
            provisional[name] = known[name]
        elif count < (MATURE if name in joined else min(FEWEST_TO_JUDGE, table.size)):
            provisional[name] = ProvisionalRange(count, default)
    return provisional


def _default(numbers: Array) -> float | None:
    """The value that most cells share, as those of a new column with a DEFAULT do."""
    values, times = np.unique(_values(numbers), return_counts=True)
    is_shared = len(times) and times.max() > max(times.sum() / 2, 1)
    return float(values[times.argmax()]) if is_shared else None


def ignored_columns(
    labelled: Labelled, roles: Mapping[str, Role], known: IgnoredColumns
) -> IgnoredColumns:
    columns = labelled.columns
    return IgnoredColumns(
        {
            name: _cells(columns[name])
            for name, role in roles.items()
            if role.reason in (CONSTANT, EMPTY)
        },
        {
            name: known.counters.get(name, columns[name].offset)
            for name, role in roles.items()
            if role.reason == COUNTER
        },
    )


def may_join(ledger: Ledger, source: Source, change: Change) -> bool:
    """Whether a batch's rows give a column that told nothing so far a reason to be looked at."""
    state, fit = ledger.state, ledger.state.fit
    rows = fit.decision.known_rows(source.column(fit.decision.name, "decision"))

    def column(name: str) -> Column:
        return source.column(name, "attributes").on_rows(rows)

    first = VALUES + len(fit.attributes)
    return (
        any(
            not set(_cells(column(name))) <= set(seen) for name, seen in state.ignored.quiet.items()
        )
        or bool(differing_copies(fit, column))
        or any(has_outgrown_one_value(item, column(item.name)) for item in fit.attributes)
        or any(
            _brings_repeats(ledger, change, first + at) for at in range(len(state.ignored.counters))
        )
    )


def differing_copies(fit: Fit, column: Callable[[str], Column]) -> list[str]:
    """Those that some row takes off their line. A cell that cannot be read does so too."""

    def holds(name: str, copy: Copy) -> bool:
        with suppress(RoughError):
            original = fit.attributes[fit.names.index(copy.original)]
            numbers = column(name).numbers(copy.offset)
            return copy.holds(numbers, original.read(column(copy.original)))
        return False

    return [name for name, copy in fit.copies.items() if not holds(name, copy)]


def has_outgrown_one_value(attribute: Attribute, column: Column) -> bool:
    """Such an attribute told objects apart only by being missing, and has no range to scale by."""
    if not isinstance(attribute, NumericAttribute) or attribute.low < attribute.high:
        return False
    return bool((_values(attribute.read(column)) != attribute.low).any())


def has_repeats(numbers: Array) -> bool:
    return bool((np.diff(_values(numbers)) == 0).any())


def _brings_repeats(ledger: Ledger, change: Change, cell: int) -> bool:
    stored, came = ledger.rows, _values(change.added.floats[:, cell])
    if has_repeats(came):
        return True
    came = came[came <= ledger.lookup.highest(stored, cell)]
    came = came[~np.isin(came, stored.floats[change.removed, cell])]
    return bool(len(came) and np.isin(stored.floats[ledger.is_present, cell], came).any())


def _is_value(numbers: Array, default: float | None) -> Array:
    return ~np.isnan(numbers) & (default is None or numbers != default)


def _values(numbers: Array, default: float | None = None) -> Array:
    return np.sort(numbers[_is_value(numbers, default)])


def _cells(column: Column) -> list[str]:
    """The distinct cells, as hashes, so that no value of a row outlasts it."""
    cells = column.on_own_rows(column.cells if column.kind == "number" else column.text)
    spelled = (repr(cell).encode() for cell in pc.unique(cells).to_pylist())
    return sorted(blake2b(cell, digest_size=8).hexdigest() for cell in spelled)
