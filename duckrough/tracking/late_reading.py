"""Reads a tracked table when no cursor can fetch its entry first, as in the extension.

The query then finds the entry itself. It cannot name the columns of the entry's plan, so it sends
them all, and a private DuckDB computes the digests.
"""

from dataclasses import dataclass

import pyarrow as pa

from duckrough.options import parse_options
from duckrough.sql import scratch
from duckrough.sql.arrow_forms import fields_of
from duckrough.sql.inputs import packed_row
from duckrough.sql.names import TableName, literal
from duckrough.sql.templates import read_sql
from duckrough.store.entry import FORMAT_VERSION, Entry
from duckrough.tracking.column_plan import HASHES_WELL, ColumnPlan
from duckrough.tracking.statements import Statements, hashed_rows

TABLE_ID = "(SELECT __rough_table_id FROM __rough_entry)"  # See tracking/entry.sql.


@dataclass(frozen=True)
class LateStatements(Statements):
    @classmethod
    def of(cls, table: TableName) -> "LateStatements":
        # Only a reduct's readers need stored rows, so its statements serve a selection too.
        reduct = Entry(0, FORMAT_VERSION, parse_options({"method": "reduct"}), "", None)
        return cls(table, reduct, ColumnPlan())

    @property
    def slots(self) -> dict[str, str]:
        return super().slots | {"table_id": TABLE_ID}

    @property
    def _plan_version(self) -> str:
        return "__rough_plan_version(entry['state'])"

    def _hashed(self, rows: str, more: str = "") -> str:
        slots = {"hashes_well": literal(HASHES_WELL.pattern), "row": packed_row()}
        return read_sql("tracking/hashed_later", rows=rows, more=more, **slots)


def digests(plan: ColumnPlan, cells: pa.StructArray, texts: pa.StructArray) -> pa.ChunkedArray:
    spelled = {name: text for name, text in fields_of(texts).items() if text.null_count < len(text)}
    columns = fields_of(cells) | spelled
    rows = hashed_rows(plan, "(SELECT * EXCLUDE (__rough_nothing) FROM input)")
    return scratch.query(f"SELECT digest FROM {rows}", pa.table(columns))
