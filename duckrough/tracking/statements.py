"""The SQL of a visit: for triggers, for a refresh, and for the functions that read."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duckrough.sql.inputs import Inputs
from duckrough.sql.names import TableName, identifier, literal
from duckrough.sql.templates import read_sql, read_statements
from duckrough.tracking.column_plan import ColumnPlan

ENTRIES = ("rough", "tracked_tables")
STORE, STORE_TABLES = "__rough", ("heads", "log", "history")
_CURRENT_CATALOG = """'"' || replace(current_database(), '"', '""') || '".'"""
_NO_FACTS = (
    "SELECT []::VARCHAR[] AS names, []::VARCHAR[] AS types, 0 AS size, NULL::UBIGINT AS fingerprint"
)


@dataclass(frozen=True)
class Statements:
    table: TableName
    table_id: int
    plan: ColumnPlan
    in_trigger: bool = False

    def fold(self, purpose: str, token: int | None, batch: Mapping[str, str]) -> list[str]:
        """Without a token, that of the head is taken. `batch` gives the new and the old rows."""
        facts = read_sql("tracking/facts", source=self.source, fingerprint="NULL", rows=self._rows)
        pages = self._visit(purpose, str(token or "head['token']"), facts, batch).call("write")
        return read_statements(
            "tracking/fold", pages=pages, token=str(token or "token"), **self.slots
        )

    def read(self, function: str, exists: bool) -> Inputs:
        fingerprint, rows = f"coalesce(sum(digest) % {2**64}, 0)", self._hashed(self._rows)
        facts = read_sql("tracking/facts", source=self.source, fingerprint=fingerprint, rows=rows)
        return self._visit(function, "NULL::BIGINT", facts if exists else None, {})

    @property
    def slots(self) -> dict[str, str]:
        store = STORE if self.in_trigger else identifier(self.table.catalog, STORE)
        return {"store": store, "table_id": str(self.table_id)}

    @property
    def source(self) -> str:
        return self._full_name(self.table.schema, self.table.table)

    def _full_name(self, schema: str, name: str) -> str:
        """An expression for the name, as `query_table` takes it."""
        if not self.in_trigger:
            return literal(identifier(self.table.catalog, schema, name))
        # A stored catalog name breaks under another alias, and none at all finds TEMP tables.
        return f"{_CURRENT_CATALOG} || {literal(identifier(schema, name))}"

    @property
    def _rows(self) -> str:
        return f"query_table({self.source})"

    def _visit(
        self, purpose: str, token: str, facts: str | None, batch: Mapping[str, str]
    ) -> Inputs:
        opened = "SELECT visit['id'] AS id FROM __rough_opened WHERE visit['wants_batch']"
        definitions = read_sql(
            "tracking/visit",
            purpose=purpose,
            token=token,
            entries=self._full_name(*ENTRIES),
            hashing=f"'{zlib.crc32(self.plan.to_json().encode()):x}'",
            facts=facts or _NO_FACTS,
            batch="".join(f", {self._feed(part, rows, opened)}" for part, rows in batch.items()),
            counts=", ".join(f"fed_{part}" for part in ("log", *batch)),
            **self.slots,
        )
        if facts is None:
            return Inputs({"visit": "id", "fed": "wants_table"}, ["__rough_checked"], definitions)
        table = self._feed("table", self._rows, "SELECT id FROM __rough_checked WHERE wants_table")
        return Inputs({"visit": "id", "fed": "fed_table"}, ["__rough_checked", table], definitions)

    def _feed(self, part: str, rows: str, wanted: str) -> str:
        more = f", struct_pack(UNPACK({_columns(self._is_read)})) AS cells"
        if self.plan.primary_key:
            more += f", hash(UNPACK({_columns(_among(self.plan.primary_key))})) AS by_key"
        return read_sql(
            "tracking/feed",
            part=part,
            identity="by_key" if self.plan.primary_key else "digest",
            hashed=self._hashed(rows, more),
            wanted=wanted,
        )

    def _hashed(self, rows: str, more: str = "") -> str:
        by_value = _among(self.plan.by_value)
        by_text = _columns(f"{self._is_read} AND NOT {by_value}")
        return read_sql(
            "tracking/hashed", by_value=_columns(by_value), by_text=by_text, rows=rows, more=more
        )

    @property
    def _is_read(self) -> str:
        return (
            f"NOT {_among(self.plan.unread)}" if self.plan.only is None else _among(self.plan.only)
        )


def _among(names: Sequence[str]) -> str:
    return f"list_contains([{', '.join(map(literal, names))}]::VARCHAR[], __rough_name)"


def _columns(condition: str) -> str:
    return f"COLUMNS(lambda __rough_name: __rough_name = '__rough_nothing' OR ({condition}))"
