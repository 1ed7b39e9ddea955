"""How a macro reads its sources, and the UDFs that help it."""

import pyarrow as pa

from duckrough.database.bridge.files import FILE_UDFS
from duckrough.database.bridge.pools import POOL_UDFS
from duckrough.database.bridge.udf import value_udf
from duckrough.database.functions.declaration import SECOND_SOURCES, Function
from duckrough.sql.inputs import Inputs, source_inputs, struct
from duckrough.sql.names import literal
from duckrough.sql.row_types import columns_of
from duckrough.sql.templates import read_sql
from duckrough.table.files.reader import FILE_NAME, KEEL_NAME

_COLUMNS = pa.struct(dict.fromkeys(("names", "types"), pa.list_(pa.string())))
_POOL_OPTIONS = ("decision", "decision_kind", "sample", "seed")


def reading_inputs(function: Function) -> Inputs:
    inputs = _source_inputs(function, "source", function.reads)
    for option in SECOND_SOURCES.keys() & function.options.keys():
        inputs += _second_source_inputs(function, option)
    return inputs


def file_and_name(source: str) -> tuple[str, str]:
    """A CTE that reads the source if it is a file, and the name to give `query_table`."""
    name = read_sql("source_name", source=source, file_name=literal(FILE_NAME))
    return read_sql("source_file", source=source), name


def outputs_of(source: str) -> str:
    return read_sql("source_outputs", source=source, keel_name=literal(KEEL_NAME))


def _source_inputs(function: Function, parameter: str, reads: str) -> Inputs:
    pooled_when = "true" if reads == "pool" else None
    if reads == "rows" and parameter == "source" and "sample" in function.options:
        pooled_when = '"sample" IS NOT NULL'
        if "new" in function.options:  # Without it, every row is to be predicted.
            pooled_when += ' AND "new" IS NOT NULL'
    outputs = outputs_of(parameter)
    file, name = file_and_name(parameter)
    return Inputs({"outputs": outputs}, definitions=file) + source_inputs(
        name,
        "max_objects" if "max_objects" in function.options else "NULL",
        pooled_when,
        attributes='"attributes"' if "attributes" in function.options else "NULL",
        pool_options={"decision_kind": "'class'", "outputs": outputs}
        | {name: f'"{name}"' for name in _POOL_OPTIONS if name in function.options},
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


SOURCE_UDFS = {
    "__rough_columns_of": value_udf(columns_of, _COLUMNS, has_effects=True),
    **POOL_UDFS,
    **FILE_UDFS,
}
