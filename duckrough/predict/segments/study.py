"""From a source, and perhaps a baseline, to worded segments with their figures."""

import math
from dataclasses import replace
from itertools import islice
from statistics import NormalDist
from typing import Any

import numpy as np

from duckrough.conditions.rounding import Units, with_equalities
from duckrough.conditions.rule import Condition, in_reading_order
from duckrough.conditions.wording import wording
from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.predict.dependence.groups import group_keys
from duckrough.predict.reading import GROUPS, Reading, read_to_predict
from duckrough.predict.segments.contrasts import Sample
from duckrough.predict.segments.finding import RISK, TESTS_OF_CHANGE, Segments
from duckrough.predict.segments.metric import Metric
from duckrough.predict.segments.report import Tally, change_columns, level_columns
from duckrough.predict.segments.search import SegmentSearch
from duckrough.predict.weighting import blocks_of_copies, in_copies, with_weights
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.blocks import Blocks, Estimate
from duckrough.table.fit import Encoded, Fit
from duckrough.table.new_rows import read_like
from duckrough.table.roles import NAMED_IDENTIFIER
from duckrough.table.source import Source

_SIGNS = {"both": 0, "high": 1, "low": -1}


class Study:
    """The sides are the source and the baseline. Give `count` all rows of each pooled one."""

    def __init__(
        self, source: Source, baseline: Source | None, options: Options, workers: Workers
    ) -> None:
        kind = "class" if options.of is not None else options.decision_kind
        given = [with_weights(source, options)]
        reading = read_to_predict(
            source, replace(options, decision_kind=kind), workers, evenly=True
        )
        source, fit, self._types = reading.source, _with_identifiers(reading), source.types
        self._metric = Metric.of(source, reading, options)
        # The search counts rows, so with weights it is given their copies.
        rows = [self._metric.known_rows(source) if options.weight is None else reading.rows]
        sides, blocks = [source], [reading.blocks_of(rows[0])]
        if baseline is not None:
            baseline = _like(fit, source, baseline)
            given.append(with_weights(baseline, options))
            baseline, copies = in_copies(baseline, options, evenly=True)
            fit, known = fit.extended(baseline), self._metric.known_rows(baseline)
            sides.append(baseline)
            rows.append(np.repeat(known, copies[known]))
            blocks.append(_blocks_of(baseline, rows[1], reading.fit.extended(baseline), workers))
        values = np.hstack([fit.read(side, own) for side, own in zip(sides, rows, strict=True)])
        metrics = [self._metric.read(side)[own] for side, own in zip(sides, rows, strict=True)]
        spans = slice(len(rows[0])), slice(len(rows[0]), None)
        samples = list(map(Sample, spans, blocks))

        workers.stage = "looking for segments"
        units = _units(fit, source)
        search = SegmentSearch(values, units, _SIGNS[options.direction], workers)
        found = Segments(values, np.concatenate(metrics), samples, search).found(options.max_length)
        segments = list(islice(found, options.max_segments))
        self._strengths = [segment.strength for segment in segments]
        conditions = [with_equalities(segment.condition, units) for segment in segments]
        self._worded = [_worded(condition, fit, sides) for condition in conditions]
        self._change = None if baseline is None else _change(sides, rows, metrics, blocks)

        # The whole source is read only for the columns that the conditions name.
        used = sorted({item.attribute for condition in conditions for item in condition})
        self._fit = fit.project(used)
        renumbered = [
            tuple(item._replace(attribute=used.index(item.attribute)) for item in condition)
            for condition in conditions
        ]
        self._tallies = [Tally(renumbered) for _ in sides]
        self.is_uncounted = [side.population is not None and self._has_rows for side in sides]
        for number, side in enumerate(given):
            if side.population is None:
                self._count(number, side)

    @property
    def _has_rows(self) -> bool:
        threshold = -NormalDist().inv_cdf(RISK / TESTS_OF_CHANGE / 2)
        has_moved = self._change is not None and abs(self._change) > threshold
        return bool(self._worded) or has_moved

    def count(self, side: int, batch: Source) -> None:
        self._count(side, read_like(self._fit, self._types, batch))

    def _count(self, side: int, source: Source) -> None:
        rows = self._metric.known_rows(source)
        values, metric = self._fit.read(source, rows), self._metric.read(source)[rows]
        self._tallies[side].add(values, metric, source.weights[rows])

    def columns(self) -> dict[str, Any]:
        if not self._has_rows:
            return {"segment": []}
        conditions, strengths = self._worded, self._strengths
        if self._change is None:
            figures = level_columns(*self._tallies)
        else:
            figures = change_columns(*self._tallies)
            conditions, strengths = [*conditions, "true"], [*strengths, self._change]
        numbers = list(range(1, len(conditions) + 1))
        named = {"segment": numbers, "condition": conditions, "metric": self._metric.name}
        return named | figures | {"strength": strengths}


def _with_identifiers(reading: Reading) -> Fit:
    """One customer or one machine can be a segment, though it is no use in predicting others."""
    fit, extra = reading.fit, []
    for name, role in fit.roles.items():
        if role.reason in (NAMED_IDENTIFIER, GROUPS):
            column = reading.source.column(name, "attributes").on_rows(reading.rows)
            if len(np.unique(group_keys(column).clip(-1))) <= len(column) / 2:
                extra.append(CategoricalAttribute(name).extended(column))
    return replace(fit, attributes=(*fit.attributes, *extra))


def _like(fit: Fit, source: Source, baseline: Source) -> Source:
    options = fit.options
    needed = dict.fromkeys(
        [
            fit.decision.name,
            *fit.names,
            *filter(None, [options.time, options.groups, options.weight]),
        ]
    )
    if absent := [shown(name) for name in needed if baseline.find(name) is None]:
        raise RoughError(
            f"the baseline lacks {', '.join(absent)}; rename columns in a view so that they match, "
            "or leave them out with exclude :="
        )
    baseline = read_like(fit, source.types, baseline)
    if not len(fit.decision.known_rows(baseline.column(fit.decision.name, "decision"))):
        raise RoughError("the baseline has no row with a decision; check the filters of its view")
    return baseline


def _blocks_of(baseline: Source, rows: Array, fit: Fit, workers: Workers) -> Blocks:
    target = fit.decision.read(baseline.column(fit.decision.name, "decision").on_rows(rows))
    encoded = Encoded(fit.scaled(fit.read(baseline, rows), target), rows, fit)
    return blocks_of_copies(baseline, encoded, workers)


def _units(fit: Fit, source: Source) -> dict[int, Units]:
    return {
        position: Units.of(item, source.types[item.name])
        for position, item in enumerate(fit.attributes)
        if isinstance(item, NumericAttribute)
    }


def _worded(condition: Condition, fit: Fit, sides: list[Source]) -> str:
    """In the source's spelling, or in the baseline's for a category that has gone."""
    parts = []
    for item in in_reading_order(condition):
        attribute = fit.attributes[item.attribute]
        columns = [side.column(attribute.name, "attributes") for side in sides]
        has_it = (own for own in columns if item.holds(attribute.read(own)).any())
        parts.append(wording(next(has_it, columns[0]), attribute).sql(item))
    return " AND ".join(parts)


def _change(
    sides: list[Source], rows: list[Array], metrics: list[Array], blocks: list[Blocks]
) -> float:
    """Of the whole metric, in standard errors."""
    unit = max(np.abs(metric).max() for metric in metrics) or 1.0  # Squares must stay in range.
    now, before = (
        own.mean(metric / unit, side.weights[objects])
        for side, objects, metric, own in zip(sides, rows, metrics, blocks, strict=True)
    )
    return Estimate(now.value - before.value, math.hypot(now.error, before.error)).strength
