"""An expression gives rough_apply's answer on each row, in each database that is offered."""

import re
import sqlite3
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import duckrough
from duckrough.conditions.syntax import SYNTAXES
from duckrough.sklearn import RoughPointsClassifier, RoughRuleClassifier
from duckrough.sql.names import identifier
from tests.other_databases import ROWS, imported_rows, values_in
from tests.support import call, create, data_path, needs_reference, refusal

on_duckdb, on_sqlite = partial(values_in, "duckdb"), partial(values_in, "sqlite")
OTHERS = ("sqlite", "postgres", "mysql")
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
    f"({HOUR})::TIMESTAMPTZ": ("sqlite", "mysql"),
    "9000000000000000000 + 3 * n": (),
    f"strftime({DAY}, '%d/%m/%Y')": OTHERS,
    "if(n < 100, '($' || (100 - n) || ')', '$' || n)": (),
    "to_minutes(n)": OTHERS,
}
NAME = 'User`s "Index" :x'


def load(con, cell, is_wanted="g % 2 = 0"):
    con.execute(
        f"""CREATE TABLE t AS SELECT {cell} AS {identifier(NAME)},
            if({is_wanted}, 'it''s \\', ':x') AS class
        FROM (SELECT range AS n, 1 + (n >= 37)::INT + (n >= 120)::INT + (n >= 190)::INT AS g
            FROM range(200))"""
    )


def assert_classes_come_back(con, refusing=(), **options):
    """One model serves all the databases. Those that skip without a server come last."""
    duckrough.fit(con, "t", "m", form="rules", independent=True, **options)
    for dialect in SYNTAXES:
        asked = {"model": "m", "dialect": dialect}
        if dialect in refusing:
            assert "cannot read the column 'User" in refusal(con, "sql", None, **asked)
        else:
            found = values_in(dialect, con.table("t"), duckrough.to_sql(con, **asked))
            assert found == on_duckdb(con.table("t"), "class"), dialect


@pytest.mark.parametrize("cell", CELLS)
def test_each_kind_of_column_is_read_alike_or_refused(con, cell):
    load(con, cell)
    assert_classes_come_back(con, CELLS[cell], attributes=[NAME])


@pytest.mark.parametrize("cell", ["g", "g::FLOAT", "g / 4", "DATE '2024-01-01' + g"])
def test_codes(con, cell):
    load(con, cell)
    assert_classes_come_back(con, categorical=[NAME])


@pytest.mark.parametrize(("part", "hours"), [("isodow", 131), ("hour", 7), ("month", 131)])
def test_calendars(con, part, hours):
    moment = f"TIMESTAMP '2021-01-01 00:59:59.9999' + to_hours(n * {hours})"
    load(con, moment, f"{part}({moment}) > 5")
    assert_classes_come_back(con)


@pytest.fixture(scope="module")
def exports():
    """Models of three kinds on columns of many kinds, and later rows with odd cells."""
    with duckrough.connect() as con:
        con.execute(
            """CREATE MACRO h(n, k) AS (hash(n * 10 + k) >> 40)::INTEGER;
            CREATE MACRO u(n, k) AS h(n, k) % 1000 / 1000;
            CREATE TABLE t AS SELECT
                if(n % 11 = 0, -9999, round(100 * u(n, 1), 1)) AS reading,
                round(u(n, 2), 1)::FLOAT AS share,
                ['basic', 'Basic', 'NA', 'é', NULL][1 + n % 5] AS plan,
                (h(n, 3) % 900) || ',5 €' AS price,
                if(n % 13 = 0, '?', (h(n, 4) % 90)::VARCHAR) AS age,
                u(n, 5) < 0.4 AS member,
                DATE '2021-01-01' + h(n, 6) % 999 AS day,
                strftime(TIMESTAMP '2021-01-01' + to_hours(h(n, 7) % 999), '%Y%m%d%H')::BIGINT
                    AS stamp,
                2 * u(n, 1) + (n % 11 = 0)::INT + (share > 0.65)::INT * (1 + member::INT)
                    + n % 5 / 2 + h(n, 3) % 900 / 400 + h(n, 4) % 90 / 40
                    + (isodow(day) > 5)::INT + (stamp % 100 > 11)::INT + u(n, 8) AS amount,
                if(amount > 7, 'yes', 'no') AS two,
                if(amount > 8, 'high', if(amount > 6, 'mid', 'low')) AS three
            FROM range(1500) AS r(n);
            CREATE TABLE later AS FROM t LIMIT 200;
            UPDATE later SET plan = [e'basic\\r', 'BASIC', 'e', 'n/a', ' é'][1 + rowid % 5],
                price = ['1.500,5 €', '(3,5 €)', '-', 'N/A'][1 + rowid % 4],
                age = ['1.500,5', '7.25', e'8\\r', '', '#DIV/0!', '2,5', '3-'][1 + rowid % 7]
            WHERE rowid % 3 = 0 AND rowid % 7 <> 1;
            UPDATE later SET reading = NULL, share = NULL, member = NULL, day = NULL, stamp = 0
            WHERE rowid % 17 = 0"""
        )
        decisions = {"amount", "two", "three"}
        for name in decisions:
            others = sorted(decisions - {name})
            duckrough.fit(con, "t", name, decision=name, exclude=others, independent=True, folds=2)
        yield con


@pytest.mark.parametrize("runner", [*SYNTAXES, "imported"])
@pytest.mark.parametrize("model", ["amount", "two", "three"])
def test_a_stored_models_expression_gives_what_it_applies(exports, model, runner):
    dialect = "sqlite" if runner == "imported" else runner

    def evaluated(**options):
        expression = duckrough.to_sql(exports, model=model, dialect=dialect, **options)
        used = ("reading", "share", "plan", "price", "age", "member", "day", "stamp")
        assert all(re.search(rf"\b{name}\b", expression) for name in used)
        rows = ROWS.get(runner, imported_rows)(exports.table("later"), expression)
        return [value for (value,) in rows]

    applied = duckrough.apply(exports, "later", model).order("object").to_arrow_table().to_pydict()
    if model == "amount":
        assert evaluated() == pytest.approx(applied["estimate"], rel=1e-12)
    else:
        assert evaluated() == applied["predicted"]
        label = applied["predicted"][0]
        chances = [dict(own)[label] for own in applied["probabilities"]]
        assert evaluated(probability_of=label) == pytest.approx(chances, abs=1e-12)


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


@pytest.mark.parametrize("estimator", [RoughRuleClassifier, RoughPointsClassifier])
def test_odd_later_values_get_the_estimators_answer(con, estimator):
    create(con, risks(4000)[0])
    rows = con.sql(f"SELECT * FROM (SELECT a, b, plan FROM t LIMIT 200) UNION ALL {ODD}")
    X, y = con.sql("SELECT a, b, plan FROM t").to_arrow_table(), on_duckdb(con.table("t"), "class")
    model, later = estimator(balanced=True).fit(X, y), rows.to_arrow_table()
    assert len(set(model.predict(later))) == 2
    for dialect in SYNTAXES:
        assert values_in(dialect, rows, model.to_sql(dialect)) == model.predict(later).tolist()
        for name, chances in zip(model.classes_, model.predict_proba(later).T, strict=True):
            expression = model.to_sql(dialect, probability_of=name)
            assert values_in(dialect, rows, expression) == pytest.approx(chances, abs=1e-12)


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


@pytest.mark.parametrize("dialect", SYNTAXES)
@pytest.mark.parametrize(("size", "shift"), [(1, 0), (1e-9, 0), (1e200, 0), (1e3, 2e9)])
def test_a_number_gets_an_estimate(con, dialect, size, shift):
    columns, rates = risks(500)
    create(con, columns | {"class": rates * size + shift})
    options = {"decision": "class", "decision_kind": "number"}
    found = values_in(
        dialect, con.table("t"), duckrough.to_sql(con, "t", dialect=dialect, **options)
    )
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
    assert len(call(con, "effects", "earlier")) <= 200
    assert roc_auc_score(on_duckdb(later, "churn = 'yes'"), on_sqlite(later, expression)) > 0.88


def test_other_dialects_and_bad_input(con):
    load(con, "n * 7 % 90", "n * 7 % 90 > 50")
    assert duckrough.to_sql(con, "t", dialect="bigquery").startswith("/* duckrough is not tested")
    assert "no dialect 'postgress'" in refusal(con, "sql", dialect="postgress")
    assert "use one of ':x'" in refusal(con, "sql", probability_of="y")
    assert "give a source" in refusal(con, "sql", None)
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        on_sqlite(con.sql("SELECT class FROM t"), duckrough.to_sql(con, "t", dialect="sqlite"))


def test_connecting_does_not_import_sqlglot():
    code = "import sys, duckrough; duckrough.connect(); sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
