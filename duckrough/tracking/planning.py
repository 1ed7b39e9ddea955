"""Makes the column plan of a source, for which it must know the decision."""

from dataclasses import replace

from duckdb import DuckDBPyConnection

from duckrough.options import Options
from duckrough.sql.names import TableName, identifier
from duckrough.table.columns import Column
from duckrough.table.decision import find_decision, has_labels
from duckrough.tracking.catalog import column_types, primary_key
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.delivery import source_of

_MORE_THAN_ALL_MARKERS = 1000


def plan_columns(
    connection: DuckDBPyConnection, table: TableName, options: Options, earlier: ColumnPlan
) -> ColumnPlan:
    """The decision of the earlier plan stays, if it has one."""

    def is_filled(column: Column) -> bool:
        distinct = f"SELECT DISTINCT {identifier(column.name)} FROM {table.sql}"
        cells = connection.sql(f"{distinct} LIMIT {_MORE_THAN_ALL_MARKERS}").to_arrow_table()
        return has_labels(Column(column.name, column.sql_type, cells[0].combine_chunks()))

    types = column_types(connection, table)
    if earlier.decision is None:
        decision = find_decision(source_of(None, types, 0), options, is_filled)[0]
        earlier = replace(earlier, decision=decision.name)
    key = primary_key(connection, table) if options.mode == "immediate" else []
    return earlier.renewed(types, options, key)
