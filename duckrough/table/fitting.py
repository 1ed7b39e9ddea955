"""Makes a fit from a source's rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from duckrough.errors import RoughError, UnreadableColumn, refuse_unreadable, shown
from duckrough.options import MISSING_MARKERS, Options
from duckrough.runtime.lazy import lazy_property
from duckrough.table.attributes import Attribute, CategoricalAttribute, NumericAttribute
from duckrough.table.calendar import calendar_attributes, is_outcome_date
from duckrough.table.columns import finite_range, unless_all
from duckrough.table.decision import (
    USE_SELECT,
    Decision,
    find_decision,
    new_decision,
    refuse_many_classes,
)
from duckrough.table.fit import Encoded, Fit
from duckrough.table.markers import ByColumn, Markers, marker_note
from duckrough.table.ranges import is_true_range
from duckrough.table.roles import (
    CONSTANT,
    COPY,
    COUNTER,
    EMPTY,
    EXCLUDED,
    UNLISTED,
    Role,
    RoleRules,
    are_distinct_wholes,
)
from duckrough.table.source import Source
from duckrough.table.target import Classes

NO_ROWS = "the source has no rows, so no objects; load some, or check the filters of the view"


def no_decision_values(name: str) -> RoughError:
    return RoughError(
        f"no row has a value in the decision {shown(name)}; name another column in decision :="
    )


class Labelled:
    """A source narrowed to the rows that have a decision.

    `known` and `markers` keep how an earlier reading read the decision and missing values.
    `to_predict` is false for the exact functions. `columns` has the columns as they came, and
    `column` gives one with its own markers of a missing value.
    """

    def __init__(
        self,
        source: Source,
        options: Options,
        known: Decision | None = None,
        *,
        markers: ByColumn | None = None,
        to_predict: bool = False,
    ) -> None:
        self.source, self.options, self._to_predict = source, options, to_predict
        self.decision, self._reason = find_decision(source, options)
        if known is None and options.decision_kind == "number":
            whole = Markers({column.name: column for column in source.columns}, options)
            self.decision = whole.column(self.decision.name)
        self._reader = known or new_decision(self.decision, options.decision_kind)
        self.rows = self._reader.known_rows(self.decision)
        rows = unless_all(self.rows, source.size)
        self.columns = {column.name: column.on_rows(rows) for column in source.columns}
        categorical = source.names(filter(source.find, options.categorical), "categorical")
        self.column = Markers(self.columns, options, markers, categorical).column

    @lazy_property
    def _rules(self) -> RoleRules:
        return RoleRules(self.source, self.decision.name, self.options, self._to_predict)

    def decide_roles(
        self, names: Sequence[str], errors: Sequence[UnreadableColumn] = ()
    ) -> dict[str, Role]:
        """One error lists all the columns that cannot be read, after any that are given."""
        rules, roles, errors = self._rules, {}, list(errors)
        for name in names:
            try:
                if name == self.decision.name:
                    roles[name] = self._decision_role
                else:
                    roles[name] = rules.named_role(name) or rules.role(self.column(name))
            except UnreadableColumn as error:
                errors.append(error)
        refuse_unreadable(errors)
        return roles

    @property
    def _decision_role(self) -> Role:
        column = self.decision.marked(self._reader.markers or MISSING_MARKERS)
        unit = f"; its unit is {shown(column.unit)}" if column.holds_numbers and column.unit else ""
        return Role("decision", self._reason + unit + marker_note(column, self.options))

    def fit(self, given: Mapping[str, Role] | None = None) -> Encoded:
        """Under the roles that are given, or else under those that the cells suggest."""
        roles = dict(given or self.decide_roles(list(self.columns)))
        ranges, population = {}, self.source.population
        if population is not None and len(self.rows):  # The rows are a pool of a larger source.
            for name, (low, high) in zip(self.columns, population.ranges.tolist(), strict=True):
                if roles[name].role == "numeric" and is_true_range(self.column(name), low, high):
                    ranges[name] = low, high
                    if high - low + 1 == population.sizes.sum() and self._counts_rows(name):
                        roles[name] = Role("ignored", COUNTER)
        fit = Fit(self._reader, roles, self.new_attributes(roles), self.options)
        return self.fit_ranges(fit, fit.names, ranges)

    def _counts_rows(self, name: str) -> bool:
        column = self.column(name)
        is_counter = self.options.attributes is None and are_distinct_wholes(column.numbers())
        return is_counter and self._rules.counts_rows(column)

    def new_attributes(self, roles: Mapping[str, Role]) -> tuple[Attribute, ...]:
        """They know their words and decimal marks, but have no ranges yet."""
        radii = self.source.by_column(self.options.radii, "radii")
        for name in radii.keys() & roles.keys():
            role, harmless = roles[name], (CONSTANT, EMPTY, EXCLUDED, UNLISTED, COPY)
            if role.role != "numeric" and not role.reason.startswith(harmless):
                raise RoughError(
                    f"radii names {shown(name)}, which is no numeric attribute "
                    f"({role.role}: {role.reason}); take it out of radii, or see rough_columns"
                )
        blank: list[Attribute] = [
            CategoricalAttribute(name, markers=self.column(name).markers, padding="")
            if role.role == "categorical"
            else NumericAttribute.of(self.column(name), radii.get(name))
            for name, role in roles.items()
            if role.role in ("numeric", "categorical")
        ]
        dates = (self.column(name) for name, role in roles.items() if role.has_calendar)
        decision = self.decision.on_rows(self.rows)
        usable = (column for column in dates if not is_outcome_date(column, decision))
        return (
            *(item.extended(self.column(item.name)) for item in blank),
            *(part for column in usable for part in calendar_attributes(column)),
        )

    def fit_ranges(
        self,
        fit: Fit,
        names: Collection[str],
        wider: Mapping[str, tuple[float, float]] | None = None,
    ) -> Encoded:
        """A fit whose named attributes have the objects' ranges, and the objects under it."""
        values, rows = fit.read_objects(self.source, self.rows)
        names, decision = set(names), self.decision.on_rows(rows)
        attributes = (
            item.fitted(numbers, self.options, (wider or {}).get(item.name, ()))
            if isinstance(item, NumericAttribute) and item.name in names
            else item
            for item, numbers in zip(fit.attributes, values, strict=True)
        )
        fit = replace(fit, decision=fit.decision.extended(decision), attributes=tuple(attributes))
        return Encoded(fit.scaled(values, fit.decision.read(decision)), rows, fit)


def labelled_rows(
    source: Source, options: Options, markers: ByColumn | None = None, to_predict: bool = False
) -> Labelled:
    """Refuses a source in which no row has a decision."""
    if not source.size:
        raise RoughError(NO_ROWS)
    labelled = Labelled(source, options, markers=markers, to_predict=to_predict)
    if not len(labelled.rows):
        raise no_decision_values(labelled.decision.name)
    return labelled


def decision_table(source: Source, options: Options) -> Encoded:
    return checked_fit(labelled_rows(source, options))


def checked_fit(labelled: Labelled, roles: Mapping[str, Role] | None = None) -> Encoded:
    """Fit and encode the rows, and refuse them if they pose no problem to solve."""
    encoded, name = labelled.fit(roles), labelled.decision.name
    table, is_guessed = encoded.table, labelled.options.decision_kind is None
    if not table.size:
        raise RoughError(
            "no objects are left, as each row has a missing value; "
            "use missing := 'value', or exclude the columns that have the gaps"
        )
    if isinstance(table.target, Classes):
        as_number = USE_SELECT if is_guessed else "give decision_kind := 'number'"
        remedy = as_number if labelled.decision.holds_numbers else ""
        refuse_many_classes(name, len(table.classes), table.size, "", remedy)
        values = table.classes
    else:
        values = [f"{end:g}" for end in set(finite_range(table.decisions))]
    if len(values) == 1:
        raise RoughError(
            f"the decision {shown(name)} has only one class, {shown(values[0])}, so there is "
            "nothing to tell apart; add rows of another class, or name another column in "
            "decision :="
        )
    if not table.width:
        ignored = (own for own in encoded.fit.roles.items() if own[1].role == "ignored")
        others = [f"{shown(other)} ({role.reason})" for other, role in ignored]
        left_out = f"left out: {', '.join(others[:3])}" if others else "it is the only column"
        raise RoughError(
            f"no usable attribute besides the decision {shown(name)} ({left_out}); name columns "
            "in attributes := or categorical :=, or give read_csv the file's delimiter in a view"
        )
    return encoded


def kept_attributes(
    source: Source, fit: Fit, options: Options, may_wait: bool = False
) -> list[int]:
    """The positions of the attributes that `keep` names.

    With `may_wait` a column that does not vary yet is passed over, not refused.
    """
    names, known = source.names(options.keep, "keep"), fit.names
    for name in names:
        role = fit.roles[name]
        if name not in known and not (may_wait and role.reason in (CONSTANT, EMPTY)):
            what = "the decision" if role.role == "decision" else f"left out ({role.reason})"
            raise RoughError(
                f"keep names {shown(name)}, which is {what}; keep only attributes, "
                "as rough_columns lists them"
            )
    return [position for name in names for position, own in enumerate(known) if own == name]
