"""The SQL of an exchange: for triggers, for a refresh, and for the functions that read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from duckrough.sql.inputs import Inputs, packed_row
from duckrough.sql.names import TableName, identifier, literal
from duckrough.sql.templates import read_sql
from duckrough.store.entry import ENTRIES, STORE, Entry
from duckrough.store.objects import COUNT, OBJECT
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.reduct.excerpt import SIFTED_COLUMNS

# The statements of a refresh. The first runs it, and the others store their parts of its outcome.
STEPS = {
    "reduct": ("objects", "delete", "uncount", "counts", "history", "head"),
    "select": ("pages", "history", "head", "trim"),
}
# The tables that hold each method's state, and the columns that an exchange gets of them.
_STATE = {
    "reduct": {"objects": OBJECT.names, "counts": COUNT.names},
    "select": {"pages": ["page", "data"]},
}
_CURRENT_CATALOG = """'"' || replace(current_database(), '"', '""') || '".'"""
_NO_FACTS = (
    "SELECT []::VARCHAR[] AS names, []::VARCHAR[] AS types, []::BIGINT[] AS places, "
    "0 AS size, NULL::UBIGINT AS fingerprint"
)


@dataclass(frozen=True)
class Statements:
    table: TableName
    entry: Entry
    plan: ColumnPlan
    in_trigger: bool = False

    @property
    def for_triggers(self) -> "Statements":
        return replace(self, in_trigger=True)

    def refresh(self, purpose: str, token: int | None, batch: Mapping[str, str]) -> dict[str, str]:
        """By step. Without a token, the head's is taken. `batch` gives the new and old rows."""
        facts = read_sql("tracking/facts", source=self.source, fingerprint="NULL", rows=self._rows)
        call = self._exchange(purpose, str(token or "head['token']"), facts, batch).call("write")
        slots = {"refresh": call, "token": str(token or "token"), **self.slots}
        steps = STEPS[self.entry.options.method]
        return {step: read_sql(f"tracking/steps/{step}", **slots) for step in steps}

    def read(self, function: str, exists: bool) -> Inputs:
        fingerprint, rows = f"coalesce(sum(digest) % {2**64}, 0)", self._hashed(self._rows)
        facts = read_sql("tracking/facts", source=self.source, fingerprint=fingerprint, rows=rows)
        return self._exchange(function, "NULL::BIGINT", facts if exists else None, {})

    @property
    def slots(self) -> dict[str, str]:
        store = STORE if self.in_trigger else identifier(self.table.catalog, STORE)
        return {"store": store, "table_id": str(self.entry.table_id)}

    @property
    def source(self) -> str:
        return self._full_name(*self.table.schema, self.table.table)

    def _full_name(self, *parts: str) -> str:
        """An expression for the name, as `query_table` takes it."""
        if not self.in_trigger:
            return literal(identifier(self.table.catalog, *parts))
        # A stored catalog name breaks under another alias, and none at all finds TEMP tables.
        return f"{_CURRENT_CATALOG} || {literal(identifier(*parts))}"

    @property
    def _rows(self) -> str:
        return f"query_table({self.source})"

    @property
    def _plan_version(self) -> str:
        return literal(self.plan.version)

    def _exchange(
        self, purpose: str, token: str, facts: str | None, batch: Mapping[str, str]
    ) -> Inputs:
        opened = "SELECT exchange['id'] AS id FROM __rough_opened WHERE exchange['wants_batch']"
        lacking = "SELECT exchange['id'] AS id FROM __rough_opened WHERE exchange['wants_state']"
        feeds = {part: self._feed(part, rows, opened) for part, rows in batch.items()}
        method, excerpt = self.entry.options.method, ""
        if method == "reduct" and list(batch) == ["new"]:
            excerpt, feeds["new"] = (
                self._excerpt(feeds["new"]),
                "(SELECT fed AS fed_new FROM __rough_batched)",
            )
            lacking = "SELECT id FROM __rough_batched WHERE wants_all_rows"
        feeds |= {
            table: self._stored(table, table, columns, f"CROSS JOIN ({lacking})")
            for table, columns in _STATE[method].items()
        }
        definitions = read_sql(
            "tracking/exchange",
            purpose=purpose,
            token=token,
            entries=self._full_name(*ENTRIES),
            hashing=self._plan_version,
            facts=facts or _NO_FACTS,
            excerpt=excerpt,
            feeds=", ".join(feeds.values()),
            counts=", ".join(f"fed_{part}" for part in feeds),
            **self.slots,
        )
        if facts is None:
            return Inputs(
                {"exchange": "id", "fed": "wants_table"}, ["__rough_checked"], definitions
            )
        table = self._feed("table", self._rows, "SELECT id FROM __rough_checked WHERE wants_table")
        return Inputs(
            {"exchange": "id", "fed": "fed_table"}, ["__rough_checked", table], definitions
        )

    def _excerpt(self, new: str) -> str:
        asked = "CROSS JOIN (SELECT id FROM __rough_asked WHERE wants_excerpt)"
        picks = "JOIN __rough_picks ON object = picked"
        return read_sql(
            "tracking/excerpt",
            new=new,
            candidates=self._stored("objects", "candidates", SIFTED_COLUMNS, asked),
            picked_objects=self._stored("objects", "picked_objects", OBJECT.names, picks),
            picked_counts=self._stored("counts", "picked_counts", COUNT.names, picks),
            **self.slots,
        )

    def _stored(self, table: str, part: str, columns: Sequence[str], wanted: str) -> str:
        return read_sql(
            "tracking/stored",
            table=table,
            part=part,
            columns=_listed(columns),
            wanted=wanted,
            **self.slots,
        )

    def _feed(self, part: str, rows: str, wanted: str) -> str:
        more = f", {packed_row(_read_columns(self.plan))} AS cells"
        if self.plan.primary_key:
            more += f", hash(UNPACK({_columns(self.plan.primary_key)})) AS by_key"
        return read_sql(
            "tracking/feed",
            part=part,
            identity="by_key" if self.plan.primary_key else "digest",
            hashed=self._hashed(rows, more),
            wanted=wanted,
        )

    def _hashed(self, rows: str, more: str = "") -> str:
        return hashed_rows(self.plan, rows, more)


def hashed_rows(plan: ColumnPlan, rows: str, more: str = "") -> str:
    by_value, by_text = _columns(plan.by_value), _read_columns(plan, but=plan.by_value)
    return read_sql("tracking/hashed", by_value=by_value, by_text=by_text, rows=rows, more=more)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(identifier, names))


def _read_columns(plan: ColumnPlan, but: Sequence[str] = ()) -> str:
    if plan.only is not None:
        return _columns(sorted(set(plan.only).difference(but)))
    if left_out := ", ".join(map(literal, [*plan.unread, *but])):
        return f"COLUMNS(lambda __rough_name: NOT list_contains([{left_out}], __rough_name))"
    return "COLUMNS(*)"


def _columns(names: Iterable[str]) -> str:
    """Those that still exist. Each write binds this, and a pattern binds faster than a lambda."""
    pattern = "|".join(map(re.escape, ["__rough_nothing", *names]))
    return f"COLUMNS({literal(f'^(?:{pattern})$')})"
