"""Format 3: today's tables, with other triggers, and times in the zone of whoever wrote them."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.sql.names import identifier
from duckrough.store.entry import STORE, Entry
from duckrough.store.head import Damaged
from duckrough.store.objects import COUNT, OBJECT, joined, read_rows
from duckrough.store.older import OlderState
from duckrough.store.pages import read_value
from duckrough.store.tables import Store
from duckrough.table.codec import fit_from_json

HISTORY, TABLES = None, ()


def read_state(connection: DuckDBPyConnection, catalog: str, entry: Entry) -> OlderState:
    def stored(table: str) -> list[pa.StructArray]:
        own = f"{identifier(catalog, STORE, table)} WHERE table_id = {entry.table_id}"
        rows = connection.sql(f"SELECT * EXCLUDE (table_id) FROM {own}").to_arrow_table()
        return [batch.to_struct_array() for batch in rows.to_batches()]

    if (head := Store(connection, catalog).head(entry.table_id)) is None:
        raise Damaged
    layout, manifest = head.summary.layout, head.summary.manifest
    if not manifest.revision:  # Its source is gone.
        return OlderState(head)
    if layout is None:
        return OlderState(head, value=read_value(stored("pages"), manifest))
    fit = fit_from_json(layout["fit"], {}, entry.options)
    objects, counts = joined(stored("objects"), OBJECT), joined(stored("counts"), COUNT)
    width = len(fit.attributes) + len(layout["counters"])
    rows, _, words = read_rows(objects, counts, fit, width, manifest.checksums)
    return OlderState(head, rows, words)
