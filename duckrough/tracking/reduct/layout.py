"""A state as JSON. Its words stand apart, since they only grow and can be many."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from duckrough.options import Options
from duckrough.table.attributes import Attribute, CategoricalAttribute, NumericAttribute
from duckrough.table.decision import ClassDecision
from duckrough.table.fit import Fit
from duckrough.table.roles import Role
from duckrough.table.vocabulary import Vocabulary
from duckrough.tracking.answer import Answer
from duckrough.tracking.reduct.state import Outsiders, State, Youth

_NUMERIC = ("offset", "decimal_mark", "low", "high", "date_format")


def class_decision(fit: Fit) -> ClassDecision:
    assert isinstance(fit.decision, ClassDecision)
    return fit.decision


def vocabularies(fit: Fit) -> dict[str, Vocabulary]:
    """By column: those of the decision and of the categorical attributes."""
    holders = (item for item in fit.attributes if isinstance(item, CategoricalAttribute))
    decision = class_decision(fit)
    return {decision.name: decision.vocabulary} | {item.name: item.vocabulary for item in holders}


def layout_of(state: State) -> dict[str, Any]:
    fit, decision = state.fit, class_decision(state.fit)
    return {
        "decision": [decision.name, decision.among_numbers],
        "roles": {name: [role.role, role.reason] for name, role in fit.roles.items()},
        "attributes": {
            item.name: [getattr(item, name) for name in _NUMERIC]
            if isinstance(item, NumericAttribute)
            else None
            for item in fit.attributes
        },
        "types": state.types,
        "fitted_objects": state.fitted_objects,
        "young": state.young,
        "outsiders": vars(state.outsiders),
        "lacks_decimal_marks": state.lacks_decimal_marks,
        "is_miscounted": state.is_miscounted,
    }


def state_of(
    layout: Mapping[str, Any],
    words: Mapping[str, list[str | None]],
    answer: Answer,
    options: Options,
) -> State:
    def vocabulary(name: str) -> Vocabulary:
        return Vocabulary(pa.array(words.get(name, []), pa.large_string()))

    def attribute(name: str, numeric: list[Any] | None) -> Attribute:
        if numeric is None:
            return CategoricalAttribute(name, vocabulary(name))
        return NumericAttribute(name, **dict(zip(_NUMERIC, numeric, strict=True)))

    rest = dict(layout)
    name, among_numbers = rest.pop("decision")
    fit = Fit(
        ClassDecision(name, among_numbers, vocabulary(name)),
        {name: Role(*role) for name, role in rest.pop("roles").items()},
        tuple(attribute(*item) for item in rest.pop("attributes").items()),
        options,
    )
    rest["outsiders"] = Outsiders(**rest["outsiders"])
    rest["young"] = {name: Youth(*youth) for name, youth in rest.get("young", {}).items()}
    return State(fit=fit, answer=answer, **rest)
