"""What DuckDB 1.5 and attached systems cannot do is refused with a way out, and that way works."""

import pytest

from duckrough.cli import main
from duckrough.sql.inputs import IS_DUCKDB_1
from duckrough.store.catalog import Catalog
from tests.support import call, create_sensors, refusal
from tests.tracking.checks import check_current


@pytest.mark.skipif(not IS_DUCKDB_1, reason=".ci/check-oldest runs it")
def test_duckdb_1_has_no_triggers_and_no_extension(fresh, capsys):
    create_sensors(fresh)
    assert "need DuckDB 2" in refusal(fresh, "track")
    call(fresh, "track", mode="deferred")
    fresh.execute("DELETE FROM t WHERE id < 9; CALL rough_refresh('t')")
    check_current(fresh)
    call(fresh, "untrack")
    assert main(["extension", "--duckdb-version", "2.0.1"]) == 1
    assert "needs DuckDB 2" in capsys.readouterr().err


@pytest.mark.parametrize("system", ["ducklake", "sqlite"])
def test_a_table_of_another_system_is_tracked_through_a_view(fresh, monkeypatch, system):
    """Their extensions need a download, so a database of DuckDB's own is given their type."""
    real = Catalog._of_database
    monkeypatch.setattr(
        Catalog,
        "_of_database",
        lambda own, *asked: system if asked == ("other", "type") else real(own, *asked),
    )
    fresh.execute("ATTACH ':memory:' AS other")
    create_sensors(fresh, "other.t")
    assert f"is a {system} database" in refusal(fresh, "track", "other.t", mode="deferred")
    fresh.execute("CREATE VIEW t AS FROM other.t; CALL rough_track('t', mode := 'deferred')")
    check_current(fresh)
