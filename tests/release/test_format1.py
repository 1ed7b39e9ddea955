"""A database that the release wrote opens whole, and goes on working."""

import gzip
import json

import pytest

import duckrough
from tests.release import record
from tests.support import call

STORED = json.loads((record.FOLDER / "e2bdc0d.json").read_text())["format 1"]


@pytest.fixture
def path(tmp_path):
    packed = (record.FOLDER / "format1.duckdb.gz").read_bytes()
    (tmp_path / "plant.duckdb").write_bytes(gzip.decompress(packed))
    return tmp_path / "plant.duckdb"


def test_it_opens_read_only(path):
    with duckrough.connect(path, read_only=True) as con:
        assert {query: record.answer(con, query) for query in STORED} == STORED


def test_its_stored_triggers_fold(path):
    with duckrough.connect(path) as con:
        con.execute("INSERT INTO live FROM feed WHERE id BETWEEN 220 AND 259")
        con.execute("UPDATE live SET c = 1 WHERE id = 1; DELETE FROM live WHERE id = 2")
        changes = [(row["inserted"], row["deleted"]) for row in call(con, "history", "live")]
        assert changes[4:] == [(39, 0), (1, 1), (0, 1)]
        assert call(con, "status", "live")[0]["stale"] is False
