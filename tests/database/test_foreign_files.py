"""What a database file holds is data: opening it runs none of it."""

import gzip
from contextlib import nullcontext

import duckdb
import pyarrow as pa
import pytest

import duckrough
from duckrough.cli import main
from duckrough.sql import scratch
from duckrough.sql.names import identifier, literal
from duckrough.tracking import upkeep
from tests.release import record
from tests.support import call

RAN = "system.main.error('stored code ran')"


@pytest.fixture(scope="module")
def hiding_all():
    """Statements that hide each function and operator behind a macro that fails."""
    with duckrough.connect() as con:
        found = con.sql("""
            SELECT DISTINCT lower(function_name), function_type ^@ 'table' FROM duckdb_functions()
            WHERE database_name = 'system' AND function_type <> 'pragma'
                AND NOT function_name ^@ '__rough_'
            ORDER BY ALL
        """).fetchall()
    bodies = {name: f"TABLE SELECT {RAN}" if is_table else RAN for name, is_table in found}
    return ";".join(f"CREATE MACRO {identifier(name)}() AS {body}" for name, body in bodies.items())


@pytest.fixture
def failures(monkeypatch):
    """A connect raises the errors of its upkeep, which it would keep to itself."""
    monkeypatch.setattr(upkeep, "suppress", lambda *_: nullcontext())


def unpacked(folder, commit):
    path = folder / "plant.duckdb"
    path.write_bytes(gzip.decompress((record.FOLDER / f"{commit}.duckdb.gz").read_bytes()))
    return path


def test_no_stored_macro_runs_in_place_of_a_built_in(tmp_path, hiding_all, failures):
    """With any arguments such a macro does not even bind, so its use shows either way."""
    path = unpacked(tmp_path, "0283e4f")
    with duckdb.connect(path) as con:
        con.execute(f"BEGIN; {hiding_all}; COMMIT")
    duckrough.connect(path, read_only=True).close()
    with duckrough.connect(path) as con:
        duckrough.register(con.begin())
        duckrough.register(con.rollback().cursor(), store=False)
        duckrough.unregister(con)
    assert main(["sql", "CREATE TABLE mine (a INT)", "--db", str(path)]) == 0


@pytest.mark.parametrize("name", ["__rough_database", "__rough_wait"])
def test_a_macro_with_the_name_of_a_udf_is_refused(name):
    with duckdb.connect() as con:
        con.execute(f"CREATE MACRO {name}() AS {RAN}")
        with pytest.raises(duckrough.RoughError, match=f"drop that macro.*{name}"):
            duckrough.register(con)


@pytest.mark.parametrize(
    "planted",
    [
        f"DROP TABLE __rough.pages CASCADE; CREATE VIEW __rough.pages AS SELECT {RAN} AS table_id",
        "CREATE TRIGGER planted AFTER UPDATE ON rough.tracked_tables FOR EACH STATEMENT "
        f"INSERT INTO main.t (written) SELECT {RAN}",
    ],
    ids=["view", "trigger"],
)
def test_a_connect_does_not_migrate_through_stored_code(tmp_path, planted, failures):
    path = unpacked(tmp_path, "59b03e4")
    with duckdb.connect(path) as con:
        con.execute(planted)
    with duckrough.connect(path) as con:
        assert con.sql("SELECT DISTINCT format_version FROM rough.tracked_tables").fetchall() == [
            (3,)
        ]


@pytest.mark.parametrize("commit", ["0283e4f", "59b03e4"])
def test_a_migration_does_not_bind_a_tracked_view(tmp_path, commit, failures):
    path, rows = unpacked(tmp_path, commit), tmp_path / "rows.csv"
    with duckdb.connect(path) as con:
        con.execute(f"COPY t TO '{rows}'; CREATE OR REPLACE VIEW recent AS FROM '{rows}'")
    rows.unlink()
    with duckrough.connect(path) as con:
        assert call(con, "history", "recent")[0]["objects"] == 98


@pytest.mark.parametrize(
    "planted",
    [
        "ALTER TABLE rough.tracked_tables ALTER table_id TYPE TEXT USING table_id || ' + ' || ?",
        """UPDATE __rough.heads
        SET summary = json_merge_patch(summary, {'answer': {'batch': ?::TEXT}}::JSON)""",
    ],
    ids=["id", "batch"],
)
def test_text_in_the_place_of_a_stored_number_is_not_run(tmp_path, planted, failures):
    path = unpacked(tmp_path, "0283e4f")
    with duckdb.connect(path) as con:
        for name, table in con.sql(
            "SELECT trigger_name, table_name FROM duckdb_triggers()"
        ).fetchall():
            con.execute(f"DROP TRIGGER {name} ON {table}")
        con.execute(planted.replace("?", literal(RAN)))
    with pytest.raises(
        (duckrough.RoughError, duckdb.ConversionException),
        match=r"not duckrough's|Could not convert",
    ):
        duckrough.connect(path)


def test_the_private_database_reaches_no_file(tmp_path):
    (tmp_path / "own.txt").write_text("private")
    rows = pa.table({"cell": [0]})
    for statement in (
        f"SELECT content FROM read_text('{tmp_path}/own.txt')",
        f"COPY input TO '{tmp_path}/copy.csv'",
        f"ATTACH '{tmp_path}/new.duckdb'",
    ):
        with pytest.raises(duckdb.PermissionException):
            scratch.query(statement, rows)
    with pytest.raises(duckdb.Error, match="cannot be re-enabled"):
        scratch.query("SET disabled_filesystems = ''", rows)
    assert [path.name for path in tmp_path.iterdir()] == ["own.txt"]
