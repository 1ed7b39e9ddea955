"""Which columns of a tracked table SQL reads, and how it hashes them."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from duckdb import DuckDBPyConnection

from duckrough.options import Options
from duckrough.sql.names import TableName, identifier
from duckrough.store.catalog import Catalog, column_types
from duckrough.table.columns import Column
from duckrough.table.decision import find_decision, has_labels, is_identifier_name, names_members
from duckrough.tracking.delivery import source_of

# `hash` confuses values of other types: 0 and -1 as HUGEINT, 'a' and 'A' under a collation.
HASHES_WELL = re.compile(
    r"BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DATE|TIMESTAMP[A-Z_ ]*"
    r"|DECIMAL\((\d|1[0-8]),\d+\)"
)
# Among so many distinct cells, some are sure to be no markers of a missing value.
_MORE_THAN_ALL_MARKERS = 1000


@dataclass(frozen=True)
class ColumnPlan:
    """A plan also covers the columns that are added later. The default one reads all."""

    decision: str | None = None
    only: list[str] | None = None  # If set, no other column is read.
    unread: list[str] = field(default_factory=list)
    by_value: list[str] = field(default_factory=list)  # The others are hashed as text.
    primary_key: list[str] = field(default_factory=list)
    # Attributes of a state from format 1, which today's rules might leave out.
    inherited: list[str] = field(default_factory=list)

    def renewed(
        self, types: Mapping[str, str], options: Options, primary_key: Sequence[str]
    ) -> "ColumnPlan":
        """Leaves out the columns that cannot become attributes, whatever their values."""
        source, is_open = source_of(None, types, 0), options.attributes is None

        def spelled(names: Iterable[str | None]) -> set[str]:
            found = (source.find(name) for name in names if name is not None)
            return {column.name for column in found if column is not None}

        if is_open:
            read = spelled(options.categorical) | {
                column.name
                for column in source.columns
                if column.kind not in ("other", "temporal") and not is_identifier_name(column.name)
            }
        else:
            read = spelled(options.attributes or ())
        read = read - spelled(options.exclude) | spelled(
            [self.decision, options.key, *self.inherited]
        )
        if options.method == "select":  # Any date or identifier may tell which rows are alike.
            is_open = True
            read |= spelled([options.time, options.groups]) | {
                column.name
                for column in source.columns
                if column.kind != "other" or names_members(column.name)
            }
        return ColumnPlan(
            self.decision,
            None if is_open else sorted(read),
            sorted(types.keys() - read) if is_open else [],
            sorted(name for name in read if HASHES_WELL.fullmatch(types[name])),
            list(primary_key),
            self.inherited,
        )

    def reads(self, name: str) -> bool:
        return name not in self.unread if self.only is None else name in self.only

    @property
    def version(self) -> str:
        return f"{zlib.crc32(self.to_json().encode()):x}"

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str | None) -> "ColumnPlan":
        return cls(**json.loads(text or "{}"))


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
    key = Catalog(connection).primary_key(table) if options.mode == "immediate" else []
    return earlier.renewed(types, options, key)
