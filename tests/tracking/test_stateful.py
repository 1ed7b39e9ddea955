"""Random sequences of writes. After each, the tables and views must equal the brute force."""

from contextlib import suppress

import duckdb
import numpy as np
import pandas as pd
import pytest

import duckrough
from duckrough.tracking.reduct import excerpt, lookup, storing
from tests.support import call
from tests.tracking.checks import check_current, forget


class Feed:
    def __init__(self, folder, seed, has_key):
        self.has_key = has_key
        self.folder, self.random, self.next_id = folder, np.random.default_rng(seed), 0
        self.con = duckrough.connect(folder / "plant.duckdb")
        self.con.execute(
            f"CREATE TABLE t (id INTEGER {'PRIMARY KEY' * has_key}, a DOUBLE, b INTEGER, "
            "kind VARCHAR, quiet DOUBLE, twin DOUBLE, status VARCHAR)"
        )

    def batch(self, most=25):
        """Later batches bring wider values, new categories and new classes."""
        random, size, age = self.random, int(self.random.integers(1, most)), 1 + self.next_id // 60
        frame = pd.DataFrame({"id": np.arange(size) + self.next_id})
        self.next_id += size
        for name in self.con.sql("FROM t").columns[1:]:
            cells = {
                "b": random.integers(0, 21, size),
                "kind": [f"k{code}" for code in random.integers(0, age + 1, size)],
                "quiet": random.random(size) * (age > 1),
                "status": [f"s{code}" for code in random.integers(0, min(age + 1, 4), size)],
            }.get(name, random.normal(size=size).round(1) * age)
            frame[name] = pd.Series(cells, dtype=object).where(random.random(size) > 0.04, None)
        frame["twin"] = [None if cell is None else 32 - 1.8 * cell for cell in frame["a"]]
        self.con.register("batch", frame)
        return frame

    def some_rows(self):
        return f"id % 5 = {self.random.integers(5)}"

    def insert(self):
        self.batch()
        self.con.execute("INSERT INTO t FROM batch")

    def copy(self):
        self.batch()
        self.con.execute(
            f"COPY batch TO '{self.folder}/batch.parquet'; COPY t FROM "
            f"'{self.folder}/batch.parquet'"
        )

    def append(self):
        self.con.append("t", self.batch())

    def duplicate(self):
        self.con.execute(
            "INSERT INTO t SELECT * REPLACE (row_number() OVER () + "
            f"{self.next_id} AS id) FROM t LIMIT 4"
        )
        self.next_id += 5

    def upsert(self):
        if not self.has_key:
            return
        self.next_id = max(self.next_id - 3, 0)
        self.batch()
        self.next_id += 3
        self.con.execute("INSERT OR REPLACE INTO t FROM batch")

    def update(self):
        change = self.random.choice(["a = a + 0.3", "status = 's0'", "kind = NULL", "id = -id - 1"])
        self.con.execute(f"UPDATE t SET {change} WHERE {self.some_rows()} AND id > 0")

    def delete(self):
        self.con.execute(f"DELETE FROM t WHERE {self.some_rows()}")

    def truncate(self):
        self.con.execute("TRUNCATE t")

    def rollback(self):
        self.con.begin()
        self.insert()
        self.delete()
        self.con.rollback()

    def several_in_a_transaction(self):
        self.con.begin()
        for write in (self.insert, self.upsert, self.update, self.insert, self.delete, self.upsert):
            write()
        self.con.commit()

    def on_another_cursor(self):
        own, self.con = self.con, self.con.cursor()
        self.insert()
        self.con.close()
        self.con = own

    def conflict(self):
        """In deferred mode both writers succeed."""
        with self.con.cursor() as other:
            other.execute(f"BEGIN; DELETE FROM t WHERE {self.some_rows()}")
            with suppress(duckdb.TransactionException):
                self.insert()
            other.execute(self.random.choice(["COMMIT", "ROLLBACK"]))

    def update_matching_twice(self):
        self.con.execute(
            f"UPDATE t SET a = step FROM (VALUES (0.25), (0.75)) steps(step) "
            f"WHERE {self.some_rows()}"
        )

    def checkpoint(self):
        self.con.execute("CHECKPOINT")

    def add_rowid(self):
        self.add_column("rowid")

    def add_column(self, name="extra"):
        self.con.execute(f"ALTER TABLE t ADD COLUMN {name} DOUBLE")
        assert call(self.con, "status")[0]["stale"]
        self.con.execute(f"UPDATE t SET {name} = id % 3 WHERE {self.some_rows()}")

    def forget(self):
        forget(self.con)

    def reopen(self):
        self.forget()
        self.con.close()
        self.con = duckrough.connect(self.folder / "plant.duckdb")


STEPS = ["insert", "copy", "append", "duplicate", "upsert", "update", "update", "delete", "delete"]
STEPS += ["rollback", "add_column", "reopen", "insert", "truncate", "checkpoint", "conflict"]
STEPS += ["several_in_a_transaction", "on_another_cursor", "update_matching_twice", "forget"]
# Stored rows, keys and words that the table does not have.
LEFT_OVER = """
    SELECT 'rows' WHERE (SELECT count(*) FROM __rough.objects) <> (SELECT count(*) FROM t)
    UNION ALL SELECT object::TEXT FROM __rough.counts ANTI JOIN __rough.objects USING (object)
    UNION ALL (
        SELECT unnest(categories || [key, decision]) FROM __rough.objects
        EXCEPT SELECT unnest([id::TEXT, kind, status, NULL]) FROM t
    )
"""
SETTINGS = [
    {"measure": "entropy", "key": "id", "radii": {"B": 3, "quiet": 0.2}},
    {
        "measure": "entropy",
        "missing": "match",
        "metric": "manhattan",
        "delta": 0.3,
        "tolerance": 0.02,
    },
    {"measure": "correlation", "missing": "drop", "keep": ["b"]},
    {"measure": "dependency", "scale": "none", "delta": 2, "prune": False},
    {"measure": "dependency", "beta": 0.7, "bins": 3},
]


@pytest.mark.parametrize(
    ("setting", "mode"), [*((at, "immediate") for at in range(5)), (0, "deferred"), (2, "deferred")]
)
def test_any_sequence_of_writes(tmp_path, monkeypatch, setting, mode):
    monkeypatch.setattr(storing, "_FEWEST_INCREMENTS", 0)
    monkeypatch.setattr(lookup, "_MOST_UNINDEXED", 10 * setting)
    feed = Feed(tmp_path, [setting, len(mode)], has_key=setting != 1)
    for _ in range(setting % 3 * 2):
        feed.insert()
    call(feed.con, "track", mode=mode, decision="status", **SETTINGS[setting])
    last_steps = ["insert", "insert", "add_rowid", "upsert", "update", "insert"]
    for step in ["insert", "insert", *feed.random.permutation(STEPS), *last_steps]:
        getattr(feed, step)()
        if mode == "deferred":
            duckrough.refresh(feed.con, "t")
        check_current(feed.con)
        assert feed.con.sql(LEFT_OVER).fetchall() == []
    feed.con.close()


@pytest.mark.parametrize("setting", range(5))
def test_any_appends_by_new_processes(tmp_path, monkeypatch, fed, setting):
    monkeypatch.setattr(excerpt, "_LARGEST_SHARE", 1)
    feed, by_excerpt = Feed(tmp_path, setting, has_key=setting != 1), 0
    for _ in range(14):
        feed.insert()
    call(feed.con, "track", decision="status", **SETTINGS[setting])
    for step in ["insert", "duplicate", "delete", "copy", "insert", "append", "duplicate"]:
        feed.forget()
        fed.clear()
        getattr(feed, step)()
        by_excerpt += "objects" not in dict(fed)
        check_current(feed.con)
    feed.con.close()
    assert by_excerpt >= 3
