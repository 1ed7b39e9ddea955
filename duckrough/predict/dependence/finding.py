"""A table's blocks: those that the options name, or else those that the data shows to matter."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from duckrough.errors import RoughError, listed, shown
from duckrough.options import Options
from duckrough.predict.dependence.errors import Errors
from duckrough.predict.dependence.groups import (
    group_keys,
    is_well_filled,
    members_in_runs,
    names_individuals,
    repeats,
)
from duckrough.predict.dependence.sorting import (
    is_grid,
    is_only_sorted,
    is_series,
    names_time,
    runs,
    sort_keys,
    with_decision,
)
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import PERIODS, SHORTEST_BLOCK, Axis, Blocks
from duckrough.table.calendar import CalendarAttribute, is_time_of_day, seconds_of
from duckrough.table.columns import Column
from duckrough.table.decision import names_members
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Encoded
from duckrough.table.markers import Markers
from duckrough.table.sampling import content_hashes
from duckrough.table.source import Source
from duckrough.table.target import Classes

# The least design effects that matter. A repeated row leaks its decision, so less matters there.
_MATTERS, _REPEATS_MATTER = 1.5, 1.1
# Three blocks allow a test on others. To find blocks takes enough for a design effect.
_FEWEST_NAMED_BLOCKS, _FEWEST_FOUND_BLOCKS = 3, 8
_FEWEST_OBJECTS = 5 * SHORTEST_BLOCK  # Five blocks of the shortest kind.
_MOST_UNDATED = 0.1  # With more, a date is of something that may not happen, such as a return.
_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 400_000, 2000, 20_000  # Bound the work on each candidate.
_JOINED_FILES = 2  # So few runs of each class are recordings of their own, and no episodes.
_ROW_ORDER, _REPEATED, _EQUAL = "in the table's order", "of repeated rows", "of equal"


def find_blocks(
    source: Source, encoded: Encoded, options: Options, workers: Workers, groups: str | None = None
) -> Blocks:
    """`groups` is the column that an earlier reading has found to name them."""
    table = encoded.table
    others = (column for column in source.columns if column.name != encoded.fit.decision.name)
    columns = {column.name: column.on_rows(encoded.rows) for column in others}
    markers = Markers(columns, options)
    if options.time is not None or options.groups is not None:
        named = (
            _named_axis(markers.column(source.column(name, option).name), option, table)
            for option, name in (("time", options.time), ("groups", options.groups))
            if name is not None
        )
        return Blocks(tuple(named))
    if options.independent or table.size < _FEWEST_OBJECTS:
        return Blocks()
    known = {item.name: item.markers for item in encoded.fit.attributes}
    marked = [column.marked(known.get(name, column.markers)) for name, column in columns.items()]
    # Beside the date itself, its calendar would make rows that are only sorted by it look alike.
    fit = encoded.fit
    plain = {item.name for item in fit.attributes if not isinstance(item, CalendarAttribute)}
    own = [
        position
        for position, item in enumerate(fit.attributes)
        if not (isinstance(item, CalendarAttribute) and item.name in plain)
    ]
    search = _BlockSearch(table.project(own) if len(own) < table.width else table, marked, workers)
    return search.run(groups)


def _named_axis(column: Column, option: str, table: DecisionTable) -> Axis:
    name, origin = column.name, f"by {column.name}"
    if option == "groups":
        keys = group_keys(column)
        _refuse_gaps(name, option, int(np.sum(keys < 0)))
        axis = Axis.of_groups(name, origin, keys)
    elif column.is_temporal or column.holds_numbers:
        times = seconds_of(column) if column.time_form else column.numbers(column.offset)
        assert times is not None
        _refuse_gaps(name, option, int(np.isnan(times).sum()))
        axis = Axis.of_time(name, origin, times, content_hashes(table))
    else:
        raise RoughError(
            f"time names {shown(name)}, which holds neither dates nor numbers; "
            "convert it in a view, or name it in groups := if it has no order"
        )
    if axis.count < _FEWEST_NAMED_BLOCKS:
        raise RoughError(
            f"{option} names {shown(name)}, which parts the rows into only {axis.count}, so "
            f"nothing can be tested on others; name one with {_FEWEST_NAMED_BLOCKS} values or more"
        )
    return axis


def _refuse_gaps(name: str, option: str, missing: int) -> None:
    if missing:
        raise RoughError(
            f"{option} names {shown(name)}, but {missing:,} of the rows have no value in it; "
            "fill it or leave those rows out in a view"
        )


class _BlockSearch:
    def __init__(self, table: DecisionTable, columns: list[Column], workers: Workers) -> None:
        self._table, self._columns, self._workers = table, columns, workers
        cells = _CELLS // max(table.width, len(table.classes))
        self._sample = int(np.clip(cells, _FEWEST_SAMPLED, _MOST_SAMPLED))

    def run(self, earlier: str | None) -> Blocks:
        groups, objects = self._groups(earlier), np.arange(self._table.size)
        if groups is not None:  # One object of each group, or a group would look like a series.
            objects = np.sort(np.unique(groups.ids, return_index=True)[1])
        dates = [(self._time_effect(axis, objects), axis) for axis in self._dates()]
        effect, found = max(dates, key=lambda pair: pair[0], default=(1.0, None))
        if effect < _MATTERS:
            found = self._row_order(objects)
        if found is None or (groups is not None and not found.is_time):
            return Blocks(() if groups is None else (groups,))
        # Rows that share only some values, as flights do their weather, owe that to their time.
        if groups is None or groups.origin.startswith(_EQUAL) or _lie_within_periods(groups, found):
            return Blocks((found,))
        return Blocks((found, groups))

    def _groups(self, earlier: str | None) -> Axis | None:
        for column in (own for own in self._columns if own.name == earlier):
            axis = Axis.of_groups(earlier, f"by {earlier}", group_keys(column))
            if axis.count >= _FEWEST_FOUND_BLOCKS:
                return axis
        for candidates in (self._identifiers(), self._panels()):
            members = [(self._group_effect(axis), axis) for axis in candidates]
            effect, found = max(members, key=lambda pair: pair[0], default=(1.0, None))
            if effect >= _MATTERS:
                return found
        for attributes, keys in repeats(self._table):
            is_whole = len(attributes) == self._table.width
            names = list(dict.fromkeys(self._table.names[item] for item in attributes))
            origin = _REPEATED if is_whole else f"{_EQUAL} {listed(names, 3)}"
            axis = Axis.of_groups(None, origin, keys)
            # Rows also share some values for plain reasons, such as an address, so there the
            # errors must agree closely (an intraclass correlation of 0.75), or in many rows.
            sizes = np.bincount(axis.ids)
            closely = min(1 + 0.75 * (sizes @ sizes / len(keys) - 1), 2 * _MATTERS)
            threshold = _REPEATS_MATTER if is_whole else max(closely, _MATTERS)
            if self._group_effect(axis) >= threshold:
                return axis
        return None

    def _identifiers(self) -> Iterator[Axis]:
        for column in self._columns:
            if names_members(name := column.name) or names_individuals(name):
                keys = group_keys(column)
                if names_individuals(name) or not is_well_filled(keys):
                    yield Axis.of_groups(name, f"by {name}", keys)

    def _panels(self) -> Iterator[Axis]:
        table, dates = self._table, {column.name for column in self._columns if column.is_temporal}
        places = np.arange(table.size)
        for attribute, keys in members_in_runs(table, lambda: self._is_series(places)):
            name, firsts = table.names[attribute], np.flatnonzero(np.diff(keys, prepend=-1))
            if name in dates or names_time(name) or is_grid(table):
                continue
            # A number whose runs are each like the next counts days, and not members.
            if table.categorical[attribute] or not self._is_series(firsts):
                yield Axis.of_groups(name, f"by {name}", keys)

    def _dates(self) -> Iterator[Axis]:
        for column in self._columns:
            times = seconds_of(column)
            if times is None or is_time_of_day(column) or np.isnan(times).mean() > _MOST_UNDATED:
                continue
            times = np.nan_to_num(times, nan=-np.inf)
            yield Axis.of_time(column.name, f"by {column.name}", times, content_hashes(self._table))

    def _row_order(self, objects: Array) -> Axis | None:
        """Where rows are first sorted by a category, its runs are series of their own."""
        if not self._is_series(objects):
            return None
        table, places = self._table, np.arange(self._table.size)
        columns, categorical = with_decision(table)
        times: Array = places
        for key in sort_keys(columns, categorical)[:1]:
            times = runs(np.nan_to_num(columns[key], nan=np.inf))
            times = _within_runs(times) if categorical[key] else times
        if 0 < (classes := runs(table.labels))[-1] < _JOINED_FILES * len(table.classes):
            return Axis.of_time(None, _ROW_ORDER, _within_runs(classes), places)
        axis = Axis.of_time(None, _ROW_ORDER, times, places)
        if axis.count < _FEWEST_FOUND_BLOCKS:
            axis = Axis.of_time(None, _ROW_ORDER, places, places)
        return replace(axis, order=places)

    def _is_series(self, objects: Array) -> bool:
        """In the table's order, which may as well come of sorting."""
        if len(objects) < _FEWEST_OBJECTS:
            return False
        table = self._table.take(objects[self._stretches(len(objects))])
        # Long runs of one class come of sorting as often as of time, so they alone prove nothing.
        is_classes = isinstance(table.target, Classes)
        with_level = not is_classes or int(runs(table.labels)[-1]) * SHORTEST_BLOCK > table.size
        return is_series(table) and (self._ordered_effect(objects, with_level) >= _MATTERS)

    def _stretches(self, size: int) -> Array:
        """Of a large table, a stretch from each period is looked at."""
        places = np.arange(size)
        return places[places * PERIODS % size < self._sample]

    def _group_effect(self, axis: Axis) -> float:
        self._workers.check()
        if not _FEWEST_FOUND_BLOCKS <= axis.count < self._table.size:
            return 1.0
        # The groups are numbered at random, so the first are a sample of whole ones.
        objects = np.argsort(axis.order)[: self._sample]
        starts = np.flatnonzero(np.diff(axis.ids[objects], prepend=-1))
        errors = Errors(self._table.take(objects), is_series=False)
        effect = errors.design_effect([starts], with_level=True)
        return _MATTERS if effect < _MATTERS and errors.leaks(axis.ids[objects], 0) else effect

    def _time_effect(self, axis: Axis, objects: Array) -> float:
        if axis.count < _FEWEST_FOUND_BLOCKS:
            return 1.0
        effect = self._ordered_effect(objects[np.argsort(axis.order[objects])], with_level=True)
        # Rows that were sorted and then dated show their sort keys only in the table's own order.
        if effect >= _MATTERS and (np.diff(axis.ids[objects]) >= 0).all():
            return effect if self._ordered_effect(objects, with_level=True) >= _MATTERS else 1.0
        return effect

    def _ordered_effect(self, objects: Array, with_level: bool) -> float:
        self._workers.check()
        if len(objects) < _FEWEST_OBJECTS:
            return 1.0
        places = self._stretches(len(objects))
        table = self._table.take(objects[places])
        errors, size = Errors(table, is_series=True), table.size
        lengths = {max(size // (PERIODS * finer), SHORTEST_BLOCK) for finer in (0.5, 2, 8, 32)}
        blockings = [np.arange(0, size, int(length)) for length in sorted(lengths)]
        effect = errors.design_effect(blockings, with_level)
        if effect < _MATTERS and not errors.leaks(np.arange(size), size / PERIODS):
            return effect
        breaks = np.diff(places, prepend=-2) > 1
        return 1.0 if is_only_sorted(table, breaks) else max(effect, _MATTERS)


def _within_runs(keys: Array) -> Array:
    """How far through its run each row is, from 0 to 1."""
    sizes = np.bincount(keys)
    shares: Array = (np.arange(len(keys)) + 0.5 - (sizes.cumsum() - sizes)[keys]) / sizes[keys]
    return shares


def _lie_within_periods(groups: Axis, time: Axis) -> bool:
    """Whether under 5% of the groups' later objects lie beyond the gap from their first."""
    first = np.full(groups.count, time.count)
    np.minimum.at(first, groups.ids, time.ids)
    is_apart = time.ids - first[groups.ids] > time.gap
    return bool(is_apart.sum() < 0.05 * (len(is_apart) - groups.count))
