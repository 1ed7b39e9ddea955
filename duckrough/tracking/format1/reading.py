"""Reads a table that is still in format 1, as in a read-only file."""

from collections.abc import Callable

from duckrough.sql.inputs import Inputs, source_inputs
from duckrough.sql.names import TableName, identifier, literal
from duckrough.table.source import Source
from duckrough.tracking.delivery import Delivery, Facts
from duckrough.tracking.entry import Entry
from duckrough.tracking.freshness import Read
from duckrough.tracking.head import Head, Summary
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.visit import refuse_large_table


def old_table(catalog: str, part: str) -> str:
    return identifier(catalog, "rough", f"tracked_{part}")


def old_inputs(table: TableName, entry: Entry) -> Inputs:
    """The request that the macros of format 1 send too."""
    own = f"AS stored WHERE table_id = {entry.table_id}"
    stored = {
        "tracked": f"(SELECT any_value(stored) FROM {old_table(table.catalog, 'tables')} {own})",
        "objects": f"(SELECT list(stored) FROM {old_table(table.catalog, 'objects')} {own})",
    }
    return source_inputs(literal(table.sql), str(entry.options.max_objects)) + Inputs(stored)


class OldRead(Read):
    def __init__(
        self,
        entry: Entry,
        problem: str | None,
        ledger: Ledger,
        size: int,
        source: Callable[[], Source],
    ) -> None:
        types = source().types if size <= entry.options.max_objects else ledger.state.types
        head = Head(Summary(ledger.state.answer), problem)
        super().__init__(entry, head, Facts(types, size), "status")
        self.ledger, self._source = ledger, source

    @property
    def table(self) -> Delivery:
        refuse_large_table(self.entry, self.facts.size)
        return Delivery.unhashed(self._source())
