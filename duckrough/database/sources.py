"""How a macro reads its sources."""

from duckrough.database.functions.declaration import SECOND_SOURCES, Function
from duckrough.files.reader import FILE_NAME, IN_MAIN, KEEL_NAME
from duckrough.sql.inputs import Inputs, source_inputs, struct
from duckrough.sql.names import literal
from duckrough.sql.templates import read_sql

_POOL_OPTIONS = ("decision", "decision_kind", "sample", "seed", "missing_values", "weight")
_NO_SOURCE = "__rough_no_source"
FOR_MODEL = "''"  # As `read_like`: new rows, for a source that is gone.


def learns_or_loads(function: Function) -> bool:
    return {"model", "decision"} <= function.options.keys()


def needs_source(function: Function) -> bool:
    return function.reads == "stream" or not learns_or_loads(function)


def reading_inputs(function: Function) -> Inputs:
    if learns_or_loads(function):  # A stored model needs no source.
        name = f"if(model IS NULL, coalesce(source, '{_NO_SOURCE}'), '{_NO_SOURCE}')"
        nothing = f"{_NO_SOURCE} AS (SELECT 1 AS __rough_nothing WHERE false),"
        return Inputs({}, definitions=nothing) + _source_inputs(function, name, "rows")
    if function.reads == "grouped":
        file, name = file_and_name("source")
        grouped = read_sql("grouped", source=name, needs_ranks=read_sql("needs_ranks"))
        limit = f"coalesce(max_objects, {function.options['max_objects'].default})"
        # The order does not matter, and to number the rows DuckDB would hold them all once more.
        return Inputs({}, definitions=file + grouped) + source_inputs(
            "'__rough_grouped'", limit, attributes='"attributes"', position="1::BIGINT"
        )
    read_like = FOR_MODEL if "model" in function.options else "NULL"
    inputs = _source_inputs(function, "source", function.reads, read_like)
    for option in SECOND_SOURCES.keys() & function.options.keys():
        inputs += _second_source_inputs(function, option)
    return inputs


def file_and_name(source: str, read_like: str = "NULL") -> tuple[str, str]:
    """A CTE that reads the source if it is a file, and the name to give `query_table`.

    For new rows, `read_like` is SQL for the name of the source whose types are to read them.
    """
    # Python also writes the query for `main.t`, since query_table would drop `main`.
    name = f"if({_name_matches(source, f'{FILE_NAME}|{IN_MAIN}')}, '__rough_file', {source})"
    return read_sql("source_file", source=source, read_like=read_like), name


def outputs_of(source: str) -> str:
    return read_sql("source_outputs", source=source, is_keel=_name_matches(source, KEEL_NAME))


def _name_matches(source: str, pattern: str) -> str:
    return read_sql("name_matches", source=source, pattern=literal(pattern))


def _source_inputs(
    function: Function, parameter: str, reads: str, read_like: str = "NULL", role: str = "source"
) -> Inputs:
    pooled_when = "true" if reads == "pool" else None
    if reads == "rows" and role == "source" and "sample" in function.options:
        pooled_when = '"sample" IS NOT NULL'
        if "new" in function.options:  # Without it, every row is to be predicted.
            pooled_when += ' AND "new" IS NOT NULL'
    if pooled_when and "weight" in function.options:  # A pool is drawn as if all rows were alike.
        pooled_when += ' AND "weight" IS NULL'
    outputs = outputs_of(parameter)
    file, name = file_and_name(parameter, read_like)
    if function.after is not None:
        counter = f"(SELECT {role}_counter FROM __rough_first)"
        return Inputs({}, definitions=file) + source_inputs(
            name, "NULL", "true", '"attributes"', {"counter": counter}, f"{counter} IS NOT NULL"
        )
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
    name = f"""coalesce("{option}", '{_NO_SOURCE}')"""
    read_like = "source" if option == "new" else "NULL"
    inner = _source_inputs(function, name, SECOND_SOURCES[option], read_like, option) + Inputs(
        {"source": name}
    )
    definitions = read_sql(
        "second_source",
        inputs=inner.definitions,
        tables=", ".join(inner.tables),
        request=struct(inner.fields),
    )
    return Inputs({option: "__rough_second"}, ["__rough_second_source"], definitions)
