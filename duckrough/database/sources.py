"""How a macro reads its sources, and the UDFs that help it."""

from typing import Any

import pyarrow as pa

from duckrough.database.bridge.requests import decision_of_survey
from duckrough.database.bridge.udf import row_udf
from duckrough.database.functions.declaration import SECOND_SOURCES, Function
from duckrough.options import parse_options
from duckrough.sql.inputs import Inputs, source_inputs, struct
from duckrough.sql.templates import read_sql

_DECISION = pa.struct({"error": pa.string(), "name": pa.string(), "label_length": pa.int64()})


def reading_inputs(function: Function) -> Inputs:
    inputs = _source_inputs(function, "source", function.reads)
    for option in SECOND_SOURCES.keys() & function.options.keys():
        inputs += _second_source_inputs(function, option)
    return inputs


def _source_inputs(function: Function, parameter: str, reads: str) -> Inputs:
    pooled_when = "true" if reads == "pool" else None
    if reads == "rows" and parameter == "source" and "sample" in function.options:
        pooled_when = '"sample" IS NOT NULL'
    csv = Inputs({}, definitions=read_sql("source_csv", source=parameter))
    return csv + source_inputs(
        read_sql("source_name", source=parameter),
        "max_objects" if "max_objects" in function.options else "NULL",
        pooled_when,
        given=parameter,
        decision_kind="decision_kind" if "decision_kind" in function.options else "'class'",
    )


def _second_source_inputs(function: Function, option: str) -> Inputs:
    """It has a WITH clause of its own, so the same names serve both sources."""
    name = f"""coalesce("{option}", '__rough_no_source')"""
    inner = _source_inputs(function, name, SECOND_SOURCES[option]) + Inputs({"source": name})
    definitions = read_sql(
        "second_source",
        inputs=inner.definitions,
        tables=", ".join(inner.tables),
        request=struct(inner.fields),
    )
    return Inputs({option: "__rough_second"}, ["__rough_second_source"], definitions)


def _find_decision(survey: dict[str, Any]) -> dict[str, Any]:
    options = parse_options({name: survey[name] for name in ("decision", "decision_kind")})
    name, is_number = decision_of_survey(survey, options)
    # Numbers are too many to be strata, so their first characters are.
    return {"name": name, "label_length": 1 if is_number else 2**30}


SOURCE_UDFS = {"__rough_find_decision": row_udf(_find_decision, _DECISION, has_effects=True)}
