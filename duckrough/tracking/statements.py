"""The SQL of an exchange: for triggers, for a refresh, and for the functions that read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from duckrough.sql.inputs import Inputs, packed_row
from duckrough.sql.names import TableName, identifier, literal
from duckrough.sql.templates import read_sql
from duckrough.store.edits import ROW_TYPES
from duckrough.store.entry import ENTRIES, STORE, Entry
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.reduct.excerpt import SIFTED_COLUMNS

_STATE_TABLES = {"reduct": ("objects", "counts"), "select": ("pages",)}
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

    def refresh(self, purpose: str, token: str, batch: Mapping[str, str]) -> str:
        """A query that runs it, and gives back the `token`. `batch` has the new and old rows."""
        facts = read_sql("tracking/facts", source=self.source, fingerprint="NULL", rows=self._rows)
        return self._exchange(purpose, token, facts, batch).call("write")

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
        method, offers = self.entry.options.method, {}
        if batch:
            offers["batch"] = {
                part: self._feed(part, rows, "batch") for part, rows in batch.items()
            }
        if method == "reduct" and list(batch) == ["new"]:
            offers["batch"]["new"] = self._with_excerpt(offers["batch"]["new"])
        offers["state"] = {
            table: self._stored(table, table, f"CROSS JOIN {_wanted('state')}")
            for table in _STATE_TABLES[method]
        }
        offers["table"] = {"table": self._feed("table", self._rows, "table")} if facts else {}
        definitions = read_sql(
            "tracking/exchange",
            purpose=purpose,
            token=token,
            entries=self._full_name(*ENTRIES),
            hashing=self._plan_version,
            facts=facts or _NO_FACTS,
            **self.slots,
        )
        earlier, awaited = ["__rough_opened"], ["id"]
        for offer, scans in offers.items():
            definitions += _offer(offer, earlier, awaited)
            earlier = [f"__rough_offer_{offer}", *scans.values()]
            awaited = [f"fed_{part}" for part in scans] or ["is_wanted"]
        return Inputs({"exchange": "id", "fed": awaited[0]}, earlier, definitions)

    def _with_excerpt(self, new: str) -> str:
        wanted, picks = f"CROSS JOIN {_wanted('excerpt')}", "JOIN __rough_picks ON object = picked"
        return read_sql(
            "tracking/excerpt",
            new=new,
            offer=_offer("excerpt", ["__rough_opened", "__rough_without_excerpt"], ["fed_new"]),
            candidates=self._stored("objects", "candidates", wanted, SIFTED_COLUMNS),
            picked_objects=self._stored("objects", "picked_objects", picks),
            picked_counts=self._stored("counts", "picked_counts", picks),
            **self.slots,
        )

    def _stored(self, table: str, part: str, wanted: str, only: Sequence[str] = ()) -> str:
        columns = ", ".join(map(identifier, only or ROW_TYPES[table].names))
        slots = {"table": table, "part": part, "columns": columns, "wanted": wanted}
        return read_sql("tracking/stored", **slots, **self.slots)

    def _feed(self, part: str, rows: str, offer: str) -> str:
        more = f", {packed_row(_read_columns(self.plan))} AS cells"
        if self.plan.primary_key:
            more += f", hash(UNPACK({_columns(self.plan.primary_key)})) AS by_key"
        return read_sql(
            "tracking/feed",
            part=part,
            identity="by_key" if self.plan.primary_key else "digest",
            hashed=self._hashed(rows, more),
            wanted=_wanted(offer),
        )

    def _hashed(self, rows: str, more: str = "") -> str:
        return hashed_rows(self.plan, rows, more)


def hashed_rows(plan: ColumnPlan, rows: str, more: str = "") -> str:
    by_value, by_text = _columns(plan.by_value), _read_columns(plan, but=plan.by_value)
    return read_sql("tracking/hashed", by_value=by_value, by_text=by_text, rows=rows, more=more)


def _offer(offer: str, earlier: list[str], awaited: list[str]) -> str:
    slots = {"earlier": ", ".join(earlier), "awaited": ", ".join(awaited)}
    return read_sql("tracking/offer", offer=offer, **slots)


def _wanted(offer: str) -> str:
    return f"(SELECT id FROM __rough_offer_{offer} WHERE is_wanted)"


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
