"""A database that a release wrote opens whole, and goes on working."""

import gzip
import signal
import struct
from functools import cache

import duckdb
import pytest

import duckrough
from duckrough.cli import main
from duckrough.drift import window
from duckrough.store.entry import FORMAT_VERSION
from duckrough.tracking import migration
from tests.processes import exit_status
from tests.release import record
from tests.support import call, column, refusal
from tests.tracking.checks import batch_only, check_current, check_views, stored_ledger

CLEAN = (
    "* REPLACE (nullif(colour, 'NA') AS colour, "
    "replace(written, ',', '.')::DOUBLE AS written, flag::TEXT AS flag)"
)
format_1, format_2, format_3 = (
    pytest.mark.parametrize("commit", [commit]) for commit in record.RELEASES
)
any_format = pytest.mark.parametrize("commit", record.RELEASES)


@cache
def released_file(commit):
    return gzip.decompress((record.FOLDER / f"{commit}.duckdb.gz").read_bytes())


@pytest.fixture
def path(tmp_path, commit):
    (tmp_path / "plant.duckdb").write_bytes(released_file(commit))
    return tmp_path / "plant.duckdb"


_prepared = {}


def prepare(path, commit, step):
    """Puts the file in the state that a step leaves it in. That runs once for each release."""
    if (commit, step) in _prepared:
        path.write_bytes(_prepared[commit, step])
    else:
        step(path)
        _prepared[commit, step] = path.read_bytes()


def untrack_all_but_live(path):
    with duckdb.connect(path) as con:
        con.execute("DELETE FROM rough.tracked_tables WHERE NOT contains(table_name, 'live')")


def connect_once(path):
    duckrough.connect(path).close()


@pytest.fixture
def only_live(path, commit):
    """The file with one tracked table, which is quicker to migrate."""
    prepare(path, commit, untrack_all_but_live)


@pytest.fixture
def plant(path, commit):
    """A connection to a copy of the file as a first connect has left it."""
    prepare(path, commit, connect_once)
    with duckrough.connect(path) as con:
        con.execute("PRAGMA disable_checkpoint_on_shutdown")  # Nothing reads the file afterwards.
        yield con


def check_answers(con, commit):
    release = record.released(commit)
    found = {query: record.replayed(con, release, query) for query in release["stored"]}
    assert (versions(con), found) == ({FORMAT_VERSION}, release["stored"])


def versions(con):
    return {row for (row,) in con.sql("SELECT format_version FROM rough.tracked_tables").fetchall()}


def contents(path):
    """All rows and triggers, as plain DuckDB sees them."""
    with duckdb.connect(path) as con:
        tables = con.sql("SELECT schema_name || '.' || table_name FROM duckdb_tables()").fetchall()
        found = {
            name: con.sql(f"SELECT COLUMNS(*)::TEXT FROM {name}").fetchall() for (name,) in tables
        }
        return found, sorted(con.sql("SELECT sql FROM duckdb_triggers()").fetchall())


@any_format
def test_connecting_migrates_and_changes_no_answer(plant, commit):
    check_answers(plant, commit)
    prefixes = plant.sql("SELECT DISTINCT trigger_name[:8] FROM duckdb_triggers()").fetchall()
    assert set(prefixes) <= {(f"rough_v{FORMAT_VERSION}",), ("forward",)}
    for table in ("live", "nightly"):
        check_current(plant, table, columns=CLEAN)
    with batch_only():
        plant.execute("BEGIN; DELETE FROM live WHERE id = 2; ROLLBACK")
    plant.execute("INSERT INTO live FROM feed WHERE id BETWEEN 220 AND 259")
    plant.execute("UPDATE live SET c = 1 WHERE id = 1; DELETE FROM live WHERE id = 2")
    changes = [(row["inserted"], row["deleted"]) for row in call(plant, "history", "live")]
    assert changes[4:] == [(39, 0), (1, 1), (0, 1)]
    check_current(plant, "live", columns=CLEAN)


@any_format
def test_a_command_migrates_an_attached_file(path, commit, fresh):
    fresh.execute(f"ATTACH '{path}'; USE plant")
    assert call(fresh, "refresh", "live")[0]["note"] == "Nothing has changed."
    check_answers(fresh, commit)


@any_format
def test_a_read_only_file_says_how_to_migrate_and_serves_all_else(path, commit, fresh):
    fresh.execute(record.FEED)
    with duckrough.connect(path, read_only=True) as con:
        assert call(con, "reduct") == call(fresh, "reduct")
        readers = record.READERS if record.RELEASES[commit] < 3 else ()
        for function in (*readers, "track", "refresh", "rebuild", "untrack"):
            assert "to migrate it, open the file for writing" in refusal(con, function, "live")
        with con.cursor() as cursor:
            if commit == "0283e4f":
                assert "call duckrough.register on this cursor" in refusal(cursor)
            duckrough.register(cursor)
            assert call(cursor, "reduct") == call(fresh, "reduct")


@any_format
def test_a_migration_that_fails_leaves_the_file_as_it_was(path, monkeypatch):
    def fail(*_):
        raise duckdb.IOException("the disk is full")

    before = contents(path)
    monkeypatch.setattr(migration, "create_triggers", fail)
    with duckrough.connect(path) as con:
        assert "the disk is full" in refusal(con, "refresh", "live")
    assert contents(path) == before


KILLED = """
import itertools, os, signal, duckrough
from duckrough.store.tables import Store
from duckrough.tracking import migration, upkeep
owner, name, survived = {}
real, calls = getattr(owner, name), itertools.count()
def fatal(*arguments):
    real(*arguments)
    if next(calls) == survived:
        os.kill(os.getpid(), signal.SIGKILL)
setattr(owner, name, fatal)
duckrough.connect(path)
"""


@any_format
def test_a_killed_migration_is_done_or_not_begun(path, commit):
    before = contents(path)
    for point, is_done in [
        ("migration, 'create_triggers', 1", False),
        ("Store, 'add', 1", False),
        ("duckrough.database.registration, 'try_upkeep', 0", True),
    ]:
        assert exit_status(KILLED.format(point), path=path) == -signal.SIGKILL
        assert (contents(path) == before) != is_done
    with duckdb.connect(path) as con:
        duckrough.register(con, store=False)
        check_answers(con, commit)


@format_2
def test_every_kind_of_source_goes_on(plant):
    for table in ("watched", "reviewed"):
        check_views(plant, table, ("current", "history"))
        assert call(plant, "refresh", table)[0]["removed"] == []
        assert call(plant, "history", table)[-1]["action"] != "rebuilt"
    with batch_only():
        plant.execute("INSERT INTO keyed VALUES (402, 407, 0.5, 'novel', 1)")
    clean = "* REPLACE (nullif(kind, 'NA') AS kind, class::TEXT AS class)"
    check_current(plant, "keyed", "class", columns=clean)
    assert call(plant, "refresh", "behind")[0]["objects"] == 43
    assert call(plant, "history", "behind")[-1]["deleted"] == 5
    assert call(plant, "objects", "dropped") == []
    old = "FROM duckdb_tables() WHERE table_name IN ('log', 'history')"
    assert not plant.sql(old).fetchall()


@format_2
def test_a_selection_is_tested_against_what_its_sample_taught(plant):
    pages = plant.sql("SELECT data FROM __rough.pages ORDER BY table_id, page").fetchall()
    stored = b"".join(page for (page,) in pages)
    values = plant.sql("SELECT a FROM watched WHERE isfinite(a)").fetchall()
    assert values and not any(struct.pack("d", value) in stored for (value,) in values)
    plant.execute("UPDATE watched SET status = if(status = 'hot', 'ok', 'hot')")
    assert column(call(plant, "history", "watched"), "action")[3:] == ["folded", "drifted"]


@any_format
def test_a_write_before_the_migration_fails_whole_and_works_after_it(path, only_live, fresh):
    fresh.execute(f"ATTACH '{path}'; USE plant")
    with pytest.raises(duckdb.CatalogException, match=r"__rough_\w+ does not exist"):
        fresh.execute("DELETE FROM live WHERE id = 2")
    duckrough.register(fresh)
    assert fresh.execute("DELETE FROM live WHERE id = 2").fetchall() == [(1,)]
    check_current(fresh, "live", columns=CLEAN)


@any_format
def test_the_command_line_migrates_before_it_writes(path, only_live):
    assert main(["sql", "DELETE FROM live WHERE id = 2", "--db", str(path)]) == 0
    with duckrough.connect(path, read_only=True) as con:
        check_current(con, "live", columns=CLEAN)


@pytest.mark.parametrize(
    ("commit", "damage"),
    [
        ("e2bdc0d", "UPDATE rough.tracked_tables SET state = '{'"),
        ("0283e4f", "DELETE FROM __rough.log WHERE page = 1"),
        ("0283e4f", "UPDATE __rough.heads SET summary = '{'"),
        ("59b03e4", "UPDATE __rough.heads SET summary = '{'"),
        ("59b03e4", "DELETE FROM __rough.objects WHERE key = '3'"),
    ],
)
def test_a_damaged_state_keeps_its_history_and_is_built_anew(path, only_live, damage):
    with duckdb.connect(path) as con:
        con.execute(damage)
    with duckrough.connect(path) as con:
        assert call(con, "status", "live")[0]["stale"]
        con.execute("DELETE FROM live WHERE id = 2")
        history = call(con, "history", "live")
        assert (column(history, "batch"), history[-1]["action"]) == ([1, 2, 3, 4, 5], "rebuilt")
        check_current(con, "live", columns=CLEAN)


@format_1
def test_what_the_release_miscounted_is_counted_anew(plant):
    check_current(plant, "damaged", "class")
    assert call(plant, "refresh", "damaged")[0]["objects"] == 43
    plant.execute("INSERT INTO staging SELECT 50 + range, 0.3, 0.2, 0 FROM range(2)")
    check_current(plant, "damaged", "class")


@format_1
def test_old_values_keep_their_decimal_mark(plant):
    plant.execute("INSERT INTO points VALUES ('2,25', 0); DELETE FROM commas WHERE x = '2,25'")
    assert "'x'" in call(plant, "status", "points")[0]["problem"]
    latest = call(plant, "history", "commas")[-1]
    assert (latest["inserted"], latest["deleted"]) == (0, 1)


@format_1
def test_an_attribute_that_is_now_taken_for_an_index_stays_one(path):
    with duckdb.connect(path) as con:
        con.execute("""
            ALTER TABLE nightly RENAME a TO "Unnamed: 0";
            UPDATE rough.tracked_tables SET state = replace(state, '"a"', '"Unnamed: 0"')
            WHERE contains(table_name, 'nightly')
        """)
    with duckrough.connect(path) as con:
        assert call(con, "refresh", "nightly")[0]["note"] == "Nothing has changed."
        assert "Unnamed: 0" in stored_ledger(con, "nightly").state.fit.names


@format_3
def test_a_tracked_table_keeps_its_roles_and_its_way_of_reading(plant, commit):
    release = record.released(commit)
    record.continue_logs(plant)
    found = {query: record.replayed(plant, release, query) for query in release["continued"]}
    assert found == release["continued"]


@format_3
def test_only_a_rebuild_reads_a_table_by_todays_rules(plant):
    def fit():
        return stored_ledger(plant, "logged").state.fit

    before = fit()
    plant.execute("INSERT INTO logged FROM log_feed")  # So its ranges are fitted anew.
    assert call(plant, "history", "logged")[-1]["action"] == "rebuilt"
    ranges = {item.name: (item.low, item.high) for item in fit().attributes if hasattr(item, "low")}
    assert (fit().roles, fit().names) == (before.roles, before.names)
    assert (ranges["level"][0], ranges["logged"][1]) == (-9999, 1700000000 + 3600 * 199)
    call(plant, "rebuild", "logged")
    assert not {"CustomerID", "logged"} & set(fit().names)
    assert fit().attributes[fit().names.index("level")].low >= 0


@format_3
def test_a_selection_gives_no_alert_for_a_new_way_of_reading(plant, monkeypatch):
    read, readings = window.read_to_predict, []
    monkeypatch.setattr(
        window,
        "read_to_predict",
        lambda *given, **named: readings.append(read(*given, **named)) or readings[-1],
    )
    before = call(plant, "current", "logged_select")
    assert call(plant, "refresh", "logged_select")[0]["note"] == "Nothing has changed."
    plant.execute("INSERT INTO logged_select FROM log_feed WHERE turn >= 160")
    latest = call(plant, "history", "logged_select")[-1]
    assert (latest["action"], latest["attributes"]) == ("folded", column(before, "attribute"))
    fit = readings[-1].fit  # A new selection would read -9999 as missing.
    assert fit.attributes[fit.names.index("level")].low == -9999


@format_3
def test_a_read_only_file_of_format_3_is_read_as_it_is(path, commit):
    release = record.released(commit)
    with duckrough.connect(path, read_only=True) as con:
        found = {query: record.replayed(con, release, query) for query in release["stored"]}
        assert (versions(con), found) == ({3}, release["stored"])


@format_3
def test_times_that_were_stored_in_another_zone_are_now_in_utc(plant):
    assert call(plant, "objects", "zoned")[0]["key"] == "2024-03-30 00:00:00+00"
    assert call(plant, "objects", "zoned_class")[0]["decision"] == "2024-03-30 06:00:00+00"
    plant.execute("SET TimeZone = 'UTC'")
    with batch_only():
        plant.execute("INSERT INTO zoned FROM log_feed WHERE turn >= 160")
    as_text = "level, launch::TEXT AS launch, moment::TEXT AS moment, status"
    check_current(plant, "zoned", key="moment", columns=as_text)
    for first in (160, 180):
        plant.execute(
            f"INSERT INTO zoned_select FROM log_feed WHERE turn - {first} IN (FROM range(20))"
        )
    assert column(call(plant, "history", "zoned_select"), "action") == [
        "built",
        "folded",
        "folded",
    ]


@format_3
def test_counts_that_a_writer_in_another_zone_spoiled_are_counted_anew(plant):
    plant.execute("SET TimeZone = 'UTC'")
    check_current(
        plant, "two_zones", key="turn", columns="turn, level, launch::TEXT AS launch, status"
    )
    assert column(call(plant, "history", "two_zones"), "inserted") == [160, 40, 0]
