"""Our tables and triggers in one database, as the commands change them."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.sql.inputs import sql_columns
from duckrough.sql.names import TableName, identifier
from duckrough.sql.templates import read_sql
from duckrough.tracking import cache
from duckrough.tracking.answer import HISTORY_COLUMNS
from duckrough.tracking.catalog import in_transaction
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.entry import FORMAT_VERSION, Entry
from duckrough.tracking.head import Head
from duckrough.tracking.statements import ENTRIES, STORE, STORE_TABLES, Statements
from duckrough.tracking.triggers import trigger_definitions, trigger_prefix
from duckrough.tracking.visits import new_token, outcome_of, outcomes
from duckrough.tracking.write import Outcome, Purpose


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    """The caller's transaction, or else one of our own."""
    if in_transaction(connection):
        yield
        return
    connection.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):
            connection.rollback()
        raise
    connection.commit()


class Store:
    def __init__(self, connection: DuckDBPyConnection, catalog: str) -> None:
        self._connection, self._catalog = connection, catalog
        self.entries, self.schema = identifier(catalog, *ENTRIES), identifier(catalog, STORE)

    def create(self) -> None:
        """Whatever is missing."""
        columns, rough = sql_columns(HISTORY_COLUMNS), identifier(self._catalog, ENTRIES[0])
        self._connection.execute(
            read_sql("tracking/schema", rough=rough, store=self.schema, history_columns=columns)
        )

    def add_entry(self, table: TableName, options_json: str) -> None:
        # A random id, so that a trigger cannot mistake another database's entry for its own.
        self._connection.execute(
            f"INSERT INTO {self.entries} VALUES (?, ?, ?, ?, NULL, NULL)",
            [secrets.randbits(48), FORMAT_VERSION, table.key, options_json],
        )

    def set_plan(self, table_id: int, plan: ColumnPlan) -> None:
        self._connection.execute(
            f"UPDATE {self.entries} SET format_version = ?, state = ?, problem = NULL "
            "WHERE table_id = ?",
            [FORMAT_VERSION, plan.to_json(), table_id],
        )

    def head(self, table_id: int) -> Head | None:
        query = f"SELECT heads FROM {self.schema}.heads WHERE table_id = ?"
        rows = self._connection.execute(query, [table_id]).fetchall()
        return Head.from_row(rows[0][0]) if len(rows) == 1 else None

    def replace_head(self, table_id: int, head: Head) -> None:
        self._connection.execute(f"DELETE FROM {self.schema}.heads WHERE table_id = ?", [table_id])
        self._connection.execute(
            f"INSERT INTO {self.schema}.heads "
            "VALUES ($id, 0, NULL, $generation, $summary, $problem)",
            {"id": table_id, **head.to_row()},
        )

    def last_batch(self, table_id: int) -> int:
        query = f"SELECT coalesce(max(batch), 0) FROM {self.schema}.history WHERE table_id = ?"
        return int(self._connection.execute(query, [table_id]).fetchall()[0][0])

    def fold(self, statements: Statements, head: Head, purpose: Purpose) -> Outcome:
        """With nothing to store it writes nothing, and so conflicts with no writer."""
        token = new_token()
        folding, *storing = statements.fold(purpose, token, {})
        try:
            self._connection.execute(folding)
            outcome = outcome_of(token)
            history = outcome.history
            if outcome.head != head:
                for statement in storing:
                    self._connection.execute(statement)
        finally:
            outcomes.drop(token)
        return Outcome(outcome.head, history=history, note=outcome.note)

    def triggers(self, entry: Entry) -> list[str]:
        found = self._connection.execute(
            "SELECT trigger_name FROM duckdb_triggers() "
            "WHERE database_name = ? AND starts_with(trigger_name, ?)",
            [self._catalog, trigger_prefix(entry.table_id, entry.format_version)],
        )
        return [name for (name,) in found.fetchall()]

    def drop_triggers(self, table: TableName) -> None:
        """All of ours, also any whose entry is gone."""
        found = self._connection.execute(
            "SELECT trigger_name FROM duckdb_triggers() "
            "WHERE (database_name, schema_name, table_name) = (?, ?, ?) AND trigger_name ~ ?",
            [*table, r"rough_v\d+_\d+_\w+"],
        )
        for (name,) in found.fetchall():
            self._connection.execute(f"DROP TRIGGER {identifier(name)} ON {table.sql}")

    def create_triggers(self, table: TableName, table_id: int, plan: ColumnPlan) -> None:
        with self._as_current():
            for definition in trigger_definitions(table, table_id, plan):
                self._connection.execute(definition)

    def remove(self, table: TableName, entry: Entry) -> None:
        """With the last entry go our tables, and each schema that holds nothing else."""
        connection = self._connection
        # An open write then conflicts now, and not when it commits.
        guard = f"UPDATE {self.schema}.heads SET token = ? WHERE table_id = ?"
        connection.execute(guard, [new_token(), entry.table_id])
        self.drop_triggers(table)
        cache.forget(entry.table_id)
        is_last = connection.execute(f"SELECT count(*) FROM {self.entries}").fetchall() == [(1,)]
        for schema, name in (*((STORE, name) for name in STORE_TABLES), ENTRIES):
            if is_last:
                self.discard(schema, name)
            else:
                ours = identifier(self._catalog, schema, name)
                connection.execute(f"DELETE FROM {ours} WHERE table_id = ?", [entry.table_id])
        for schema in (STORE, ENTRIES[0]) if is_last else ():
            names = {"catalog": self._catalog, "schema": schema}
            if not connection.execute(read_sql("tracking/schema_users"), names).fetchall():
                with self._as_current():  # DuckDB finds `DROP SCHEMA rough.rough` ambiguous.
                    connection.execute(f"DROP SCHEMA {schema}")

    def discard(self, schema: str, name: str) -> None:
        """A user's trigger that writes to a tracked table keeps ours from being dropped."""
        table = TableName(self._catalog, schema, name)
        with self._as_current():  # Only its dependencies are listed.
            dependents = self._connection.execute(
                "SELECT 1 FROM duckdb_dependencies() JOIN duckdb_tables() ON objid = table_oid "
                "WHERE (database_name, schema_name, table_name) = (?, ?, ?)",
                list(table),
            ).fetchall()
        self._connection.execute(f"{'DELETE FROM' if dependents else 'DROP TABLE'} {table.sql}")

    @contextmanager
    def _as_current(self) -> Iterator[None]:
        """Makes our database the current one, on which a new trigger's body is bound."""
        connection = self._connection
        ((current, schema, path),) = connection.execute(
            "SELECT current_database(), current_schema(), current_setting('search_path')"
        ).fetchall()
        if current == self._catalog:
            yield
            return
        connection.execute(f"USE {identifier(self._catalog, 'main')}")
        try:
            yield
        finally:
            with suppress(duckdb.TransactionException):
                connection.execute(f"USE {identifier(current, schema)}")
                connection.execute("SET search_path = ?", [path])
