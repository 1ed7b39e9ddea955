"""An expression gives the estimator's answer on each row, in each database that is offered."""

import os
import re
import sqlite3
import subprocess
import sys

import numpy as np
import pg8000.native
import pytest
from sklearn.metrics import roc_auc_score

import duckrough
from duckrough.conditions.dialects import TESTED
from duckrough.sklearn import RoughRuleClassifier
from duckrough.sql.names import identifier
from tests.support import create, data_path, needs_reference, refusal

POSTGRES_TYPES = {"FLOAT": "REAL", "DOUBLE": "DOUBLE PRECISION", "TINYINT": "SMALLINT"}


def on_sqlite(relation, expression):
    """With dates as ISO text, and decimals as floats, as SQLite's users keep them."""

    def stored(cell, kind):
        if cell is None or not kind.startswith(("DECIMAL", "DATE", "TIME", "UUID")):
            return cell
        return float(cell) if kind.startswith("DECIMAL") else str(cell)

    kinds = list(map(str, relation.types))
    columns = (
        identifier(name) + " TEXT COLLATE NOCASE" * (kind == "VARCHAR")
        for name, kind in zip(relation.columns, kinds, strict=True)
    )
    rows = [list(map(stored, row, kinds)) for row in relation.fetchall()]
    with sqlite3.connect(":memory:") as other:
        other.execute(f"CREATE TABLE t ({', '.join(columns)})")
        other.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(kinds))})", rows)
        return [value for (value,) in other.execute(f"SELECT {expression} FROM t ORDER BY rowid")]


def on_postgres(relation, expression):
    if not (socket := os.environ.get("DUCKROUGH_POSTGRES")):
        pytest.skip("there is no server; use .ci/with-postgres")
    columns = (
        f"{identifier(name)} {POSTGRES_TYPES.get(kind, 'TEXT' if 'ENUM' in kind else kind)}"
        for name, kind in zip(relation.columns, map(str, relation.types), strict=True)
    )
    lines = (
        ",".join("" if cell is None else identifier(cell) for cell in row) + "\n"
        for row in relation.select("COLUMNS(*)::VARCHAR").fetchall()
    )
    with pg8000.native.Connection("duckrough", database="postgres", unix_sock=socket) as other:
        other.run(f"SET TimeZone = 'Asia/Tokyo'; CREATE TEMP TABLE t ({', '.join(columns)})")
        other.run("COPY t FROM STDIN (FORMAT csv)", stream=lines)
        return [value for (value,) in other.run(f"SELECT {expression} FROM t ORDER BY ctid")]


def on_duckdb(relation, expression):
    return [
        value for (value,) in relation.query("rows", f"SELECT {expression} FROM rows").fetchall()
    ]


RUN = {"duckdb": on_duckdb, "sqlite": on_sqlite, "postgres": on_postgres}
DAY, HOUR = "DATE '2024-01-24' + n::INTEGER", "TIMESTAMP '2024-01-01' + to_hours(n)"
# A column by the row's number n and its group g, and the dialects that must refuse it.
CELLS = {
    "(n * 0.1)::FLOAT": (),
    "(1 + n * 1.2e-7)::FLOAT": (),
    "1 + n * 2.3e-16": (),
    "(n - 100) * 1e306": (),
    "(n / 100)::DECIMAL(9, 2)": (),
    "(n - 100)::TINYINT": (),
    "if(n >= 190, ['nan', 'inf', '-inf', NULL][n % 4 + 1]::DOUBLE, n)": (),
    "if(n >= 190, ['NaN', '?', 'inf', '', 'NA'][n % 5 + 1], ' ' || n || '.25')": (),
    "if(n >= 190, 'n/a', (n + 1) || '.000,5')": (),
    "'US$' || (n + 1) || ',000.50'": (),
    DAY: (),
    HOUR: (),
    "TIMESTAMP '2024-01-01' + to_milliseconds(n)": (),
    "if(n >= 190, ['?', NULL, ' NA'][n % 3 + 1], ['a', 'b''', 'A'][g] || repeat(' ', n % 2))": (),
    "['a\\', '\"); DROP TABLE t; --', ':x' || chr(10), '%é'][g]": (),
    "['low', 'mid', 'high', 'top'][g]::ENUM('low', 'mid', 'high', 'top')": (),
    "(g % 2 = 0)": (),
    "['01', '02', '03', '04'][g]": (),
    f"({HOUR})::TIMESTAMPTZ": ("sqlite",),
    "9000000000000000000 + 3 * n": (),
    f"strftime({DAY}, '%d/%m/%Y')": ("sqlite", "postgres"),
    "if(n < 100, '($' || (100 - n) || ')', '$' || n)": ("sqlite", "postgres"),
    "to_minutes(n)": ("sqlite", "postgres"),
}
NAME = 'User`s "Index" :x'


def load(con, cell, is_wanted="g % 2 = 0"):
    con.execute(
        f"""CREATE TABLE t AS SELECT {cell} AS {identifier(NAME)},
            if({is_wanted}, 'it''s \\', ':x') AS class
        FROM (SELECT range AS n, 1 + (n >= 37)::INT + (n >= 120)::INT + (n >= 190)::INT AS g
            FROM range(200))"""
    )


def assert_classes_come_back(con, dialect, **options):
    expression = duckrough.to_sql(con, "t", dialect=dialect, **options)
    assert RUN[dialect](con.table("t"), expression) == on_duckdb(con.table("t"), "class")


@pytest.mark.parametrize("dialect", TESTED)
@pytest.mark.parametrize("cell", CELLS)
def test_each_kind_of_column_is_read_alike_or_refused(con, cell, dialect):
    load(con, cell)
    options = {"attributes": [NAME], "independent": True}
    if dialect in CELLS[cell]:
        assert "cannot read the column 'User" in refusal(con, "sql", dialect=dialect, **options)
    else:
        assert_classes_come_back(con, dialect, **options)


@pytest.mark.parametrize("dialect", TESTED)
@pytest.mark.parametrize("cell", ["g", "g::FLOAT", "g / 4", "DATE '2024-01-01' + g"])
def test_codes(con, cell, dialect):
    load(con, cell)
    assert_classes_come_back(con, dialect, categorical=[NAME], independent=True)


@pytest.mark.parametrize("dialect", TESTED)
@pytest.mark.parametrize(("part", "hours"), [("isodow", 131), ("hour", 7), ("month", 131)])
def test_calendars(con, part, hours, dialect):
    moment = f"TIMESTAMP '2021-01-01 00:59:59.9999' + to_hours(n * {hours})"
    load(con, moment, f"{part}({moment}) > 5")
    assert_classes_come_back(con, dialect, independent=True)


def risks(size, seed=0, classes=2):
    """Small effects that add up, so that the rare class is nowhere a majority."""
    random = np.random.default_rng(seed)
    a, b, plan = *random.normal(size=(2, size)), random.choice(["x", "y", "z"], size)
    odds = -2.2 + 0.7 * np.tanh(2 * a) + 0.5 * (b > 0) * a.clip(-1, 1) + 0.6 * (plan == "y")
    rates = 1 / (1 + np.exp(-odds))
    others = random.choice(["no", "maybe"][: classes - 1], size)
    b[random.random(size) < 0.1] = np.nan
    columns = {"a": a, "b": b.astype(np.float32), "plan": plan}
    return columns | {"class": np.where(random.random(size) < rates, "yes", others)}, rates


ODD = """FROM (VALUES ('nan'::DOUBLE), ('inf'), ('-inf'), (NULL), (1e300), (0.5)) AS x(a),
    (VALUES ('nan'::FLOAT), ('inf'), (NULL), (1)) AS y(b),
    (VALUES ('y'), (' y '), ('Y'), ('new'), (''), ('N/A'), (NULL)) AS z(plan)"""


@pytest.mark.parametrize("dialect", TESTED)
def test_odd_later_values_get_the_estimators_answer(con, dialect):
    create(con, risks(4000)[0])
    rows = con.sql(f"SELECT a, b, plan FROM t UNION ALL {ODD}")
    X, y = con.sql("SELECT a, b, plan FROM t").to_arrow_table(), on_duckdb(con.table("t"), "class")
    model, later = RoughRuleClassifier(balanced=True).fit(X, y), rows.to_arrow_table()
    assert len(model.rules_) > 1
    assert RUN[dialect](rows, model.to_sql(dialect)) == model.predict(later).tolist()
    for name, chances in zip(model.classes_, model.predict_proba(later).T, strict=True):
        expression = model.to_sql(dialect, probability_of=name)
        assert "EXP" in expression
        assert RUN[dialect](rows, expression) == pytest.approx(chances, abs=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_score_ranks_and_is_calibrated(con, classes):
    create(con, risks(4000, classes=classes)[0])
    columns, rates = risks(6000, 1, classes)
    create(con, columns, "later")
    scores = {
        name: on_duckdb(con.table("later"), duckrough.to_sql(con, "t", probability_of=name))
        for name in set(columns["class"])
    }
    truth = columns["class"] == "yes"
    assert roc_auc_score(truth, scores["yes"]) > roc_auc_score(truth, rates) - 0.03
    assert np.polyfit(scores["yes"], rates, 1) == pytest.approx([1, 0], abs=0.15)
    assert np.sum(list(scores.values()), axis=0) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_noise_gets_a_constant(con, seed):
    noise = np.random.default_rng(seed).normal(size=(9, 600))
    create(
        con, {f"x{index}": cells for index, cells in enumerate(noise)} | {"y": noise[0, ::-1] > 1}
    )
    assert "WHEN" not in duckrough.to_sql(con, "t", probability_of=True)
    assert "WHEN" not in duckrough.to_sql(con, "t", decision="x0")


@pytest.mark.parametrize("dialect", TESTED)
@pytest.mark.parametrize(("size", "shift"), [(1, 0), (1e-9, 0), (1e200, 0), (1e3, 2e9)])
def test_a_number_gets_an_estimate(con, dialect, size, shift):
    columns, rates = risks(500)
    create(con, columns | {"class": rates * size + shift})
    options = {"decision": "class", "decision_kind": "number"}
    found = RUN[dialect](con.table("t"), duckrough.to_sql(con, "t", dialect=dialect, **options))
    here = on_duckdb(con.table("t"), duckrough.to_sql(con, "t", **options))
    assert found == pytest.approx(here, rel=1e-14, abs=0)
    estimates = (np.array(found) - shift) / size
    assert np.std(estimates - rates) < rates.std() / 4
    assert rates.min() - 1e-9 <= estimates.min() < estimates.max() <= rates.max() + 1e-9


@needs_reference
def test_churn(con):
    con.execute("CREATE TABLE t AS FROM read_parquet(?)", [data_path("business/churn")])
    con.execute("CREATE OR REPLACE TEMP VIEW earlier AS FROM t WHERE rowid % 3 > 0")
    expression = duckrough.to_sql(con, "earlier", probability_of="yes", dialect="sqlite")
    later = con.sql("FROM t WHERE rowid % 3 = 0")
    assert len(re.findall("WHEN", expression)) <= 40
    assert roc_auc_score(on_duckdb(later, "churn = 'yes'"), on_sqlite(later, expression)) > 0.88


def test_other_dialects_and_bad_input(con):
    load(con, "n * 7 % 90", "n * 7 % 90 > 50")
    assert duckrough.to_sql(con, "t", dialect="bigquery").startswith("/* duckrough is not tested")
    assert "no dialect 'postgress'" in refusal(con, "sql", dialect="postgress")
    assert "the classes are ':x'" in refusal(con, "sql", probability_of="y")
    assert "give a source" in refusal(con, "sql", None)
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        on_sqlite(con.sql("SELECT class FROM t"), duckrough.to_sql(con, "t", dialect="sqlite"))


def test_connecting_does_not_import_sqlglot():
    code = "import sys, duckrough; duckrough.connect(); sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
