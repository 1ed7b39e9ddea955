"""Decides roles and ranges once, and applies them to a source's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from duckrough.arrays import Array, aligned_empty
from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.table.columns import MISSING_CODE, finite_range
from duckrough.table.decision import (
    find_decision,
    read_classes,
    refuse_many_classes,
    refuse_one_class,
)
from duckrough.table.encoded import DecisionTable
from duckrough.table.roles import CONSTANT, COUNTER, EMPTY, Role, RoleRules
from duckrough.table.scaling import Attribute, Vocabulary
from duckrough.table.source import Source

NO_ROWS = "the source has no rows, so no objects; load some, or check the filters of the view"


@dataclass
class Fit:
    decision: str
    roles: dict[str, Role]
    attributes: list[Attribute]


@dataclass(frozen=True)
class Encoded:
    table: DecisionTable
    rows: Array  # Each object's position in the source, from 0.
    fit: Fit


class Labelled:
    """A source narrowed to the rows that have a decision."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = source, options
        self.decision, self._reason = find_decision(source, options)
        self._classes = read_classes(self.decision)
        self.rows = np.flatnonzero(self._classes.codes != MISSING_CODE)
        rows = None if len(self.rows) == source.size else self.rows
        self.columns = {column.name: column.on_rows(rows) for column in source.columns}

    def decide_roles(self, names: Sequence[str]) -> dict[str, Role]:
        rules = RoleRules(self.source, self.decision.name, self.options)
        decision = Role("decision", self._reason)
        return {
            name: decision if name == self.decision.name else rules.role(self.columns[name])
            for name in names
        }

    def fit(self) -> Encoded:
        roles = self.decide_roles(list(self.columns))
        ranges = self._population_ranges(roles)
        for name, (low, high) in ranges.items():
            if self.options.attributes is None and self._is_sampled_counter(name, high - low):
                roles[name] = Role("ignored", COUNTER)
        fit = Fit(self.decision.name, roles, self.new_attributes(roles))
        return self.encode(fit, fit.attributes, ranges)

    def _population_ranges(self, roles: Mapping[str, Role]) -> dict[str, tuple[float, float]]:
        """The ranges that SQL found, for the columns that it reads as we do."""
        if self.source.population is None or not len(self.rows):
            return {}
        ranges = self.source.population.ranges
        return {
            name: (low, high)
            for (name, column), (low, high) in zip(
                self.columns.items(), ranges.tolist(), strict=True
            )
            if roles[name].role == "numeric"
            and not column.offset
            and not (column.kind == "text" and column.number_text.has_grouping)
        }

    def _is_sampled_counter(self, name: str, span: float) -> bool:
        assert self.source.population is not None
        if not len(self.rows) <= span + 1 == self.source.population.sizes.sum():
            return False
        numbers = self.columns[name].numbers()
        return bool((numbers % 1 == 0).all() and len(np.unique(numbers)) == len(numbers))

    def new_attributes(self, roles: Mapping[str, Role]) -> list[Attribute]:
        return [
            Attribute(name, Vocabulary())
            if role.role == "categorical"
            else Attribute(name, offset=self.columns[name].offset)
            for name, role in roles.items()
            if role.role in ("numeric", "categorical")
        ]

    def encode(
        self,
        fit: Fit,
        unfitted: Sequence[Attribute] = (),
        ranges: Mapping[str, tuple[float, float]] | None = None,
    ) -> Encoded:
        """Apply a fit. The unfitted attributes first take their ranges from the objects."""
        options, rows, attributes = self.options, self.rows, fit.attributes
        values = aligned_empty((len(attributes), len(rows)), float)
        for position, attribute in enumerate(attributes):
            values[position] = attribute.read(self.columns[attribute.name])
        missing = np.isnan(values)
        skipped = missing.any(axis=0) if options.missing == "drop" else missing.all(axis=0)
        if attributes and skipped.any():
            values, rows = values.compress(~skipped, axis=1), rows[~skipped]
        fresh = {attribute.name for attribute in unfitted if attribute.vocabulary is None}
        origins = np.empty(len(attributes))
        for position, attribute in enumerate(attributes):
            if attribute.name in fresh:
                wider = (ranges or {}).get(attribute.name, ())
                low, high = finite_range(np.array([*finite_range(values[position]), *wider]))
                attribute.low, attribute.high = (0.0, 0.0) if np.isnan(low) else (low, high)
            origins[position] = attribute.scale(values[position], options)
        classes = self._classes._replace(codes=self._classes.codes[rows])
        classes = classes.keep_words(np.bincount(classes.codes, minlength=len(classes.words)) > 0)
        table = DecisionTable(
            names=[attribute.name for attribute in attributes],
            values=values,
            categorical=np.array(
                [item.vocabulary is not None or options.bins is not None for item in attributes],
                bool,
            ),
            origins=origins,
            labels=classes.codes.astype(np.int32),
            classes=classes.words.to_pylist(),
            match_missing=options.missing == "match",
        )
        return Encoded(table, rows, fit)


def decision_table(source: Source, options: Options) -> Encoded:
    """Fit and encode a source, and refuse it if it poses no problem to solve."""
    if not source.size:
        raise RoughError(NO_ROWS)
    labelled = Labelled(source, options)
    decision = shown(labelled.decision.name)
    if not len(labelled.rows):
        raise RoughError(
            f"no row has a value in the decision {decision}; name another column in decision :="
        )
    encoded = labelled.fit()
    table = encoded.table
    if not table.size:
        raise RoughError(
            "no objects are left, as each row has a missing value; "
            "use missing := 'value', or exclude the columns that have the gaps"
        )
    refuse_many_classes(labelled.decision.name, len(table.classes), table.size)
    refuse_one_class(labelled.decision.name, table.classes)
    if not table.width:
        others = [
            f"{shown(name)} ({role.reason})"
            for name, role in encoded.fit.roles.items()
            if role.role == "ignored"
        ]
        left_out = f"left out: {', '.join(others[:3])}" if others else "it is the only column"
        raise RoughError(
            f"no usable attribute besides the decision {decision} ({left_out}); name columns in "
            "attributes := or categorical :=, or give read_csv the file's delimiter in a view"
        )
    return encoded


def kept_attributes(
    source: Source, fit: Fit, options: Options, may_wait: bool = False
) -> list[int]:
    """The positions of the attributes that `keep` names.

    With `may_wait` a column that does not vary yet is passed over, not refused.
    """
    positions = {attribute.name: position for position, attribute in enumerate(fit.attributes)}
    names = source.names(options.keep, "keep")
    for name in names:
        role = fit.roles[name]
        if name not in positions and not (may_wait and role.reason in (CONSTANT, EMPTY)):
            what = "the decision" if role.role == "decision" else f"left out ({role.reason})"
            raise RoughError(
                f"keep names {shown(name)}, which is {what}; keep only attributes, "
                "as rough_columns lists them"
            )
    return [positions[name] for name in names if name in positions]
