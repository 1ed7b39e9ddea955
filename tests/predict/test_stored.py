import json
import pickle
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import duckrough
from duckrough.cli import main
from duckrough.database.bridge import models as bridge
from duckrough.predict import learning, prediction
from duckrough.predict.neighbors.distance import place
from duckrough.predict.neighbors.search import Index
from duckrough.predict.stored import loading
from duckrough.predict.stored.profile import Profile, Stretches
from duckrough.runtime.parking import Parking
from duckrough.runtime.workers import Workers
from duckrough.sklearn import RoughRuleClassifier
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes
from tests import naive_models as naive
from tests.support import call, column, create, refusal

ROWS = """CREATE OR REPLACE MACRO customers(first, last) AS TABLE SELECT
    range AS id, ['basic', 'plus', 'pro'][(md5_number_lower(range || 'p') % 3 + 1)::INT] AS plan,
    50 + md5_number_lower(range || 'w') % 400 / 10 AS weight,
    if(range % 11 = 0, NULL, md5_number_lower(range || 'c') % 8)::INT AS calls,
    round(weight * (1 + (plan = 'pro')::INT) + md5_number_lower(range || 'b') % 20, 1) AS bill,
    if(calls > 4 OR (plan = 'basic' AND weight > 75), 'left', 'stayed') AS outcome
FROM range(first, last);
CREATE TABLE t AS FROM customers(0, 400); CREATE TABLE later AS FROM customers(400, 700);"""
ODD = "INSERT INTO later VALUES (1, 'gold', 1e9, -5, NULL, 'new'), (2, NULL, 'nan', 3, 7, NULL)"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "shop.duckdb"
    with duckrough.connect(path) as con:
        con.execute(ROWS)
        duckrough.fit(con, "t", "churn", key="id", coverage=0.99)
    return path


@pytest.fixture
def path(stored, tmp_path):
    return shutil.copy(stored, tmp_path)


@pytest.fixture
def shop(path):
    with duckrough.connect(path) as con:
        yield con


def assert_same_rows(found, expected):
    """The last digits of a matrix product depend on the size of its batch."""
    for name in expected[0]:
        cells, wanted = column(found, name), column(expected, name)
        if name == "probabilities" and wanted[0]:
            cells, wanted = (
                [row[key] for row in own for key in sorted(row)] for own in (cells, wanted)
            )
        is_real = isinstance(wanted[0], float)
        assert cells == (pytest.approx(wanted, rel=1e-12) if is_real else wanted), name


def unload(monkeypatch):
    """As in a new process."""
    monkeypatch.setattr(bridge, "loaded", Parking())


@pytest.mark.parametrize(
    "options",
    [
        {"decision": "bill"},
        {"decision": "calls", "decision_kind": "class", "missing": "match"},
        {"balanced": True, "sample": 150, "scale": "rank", "key": "id"},
        {"bins": 4, "categorical": ["calls"], "missing": "drop"},
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["points", "rules", "neighbors"])
def test_apply_gives_what_predict_does(shop, options, form):
    shop.execute(ODD)
    options = options | {"form": form}
    if form == "rules" and options.get("decision") == "bill":
        assert "rules explain classes" in refusal(shop, "fit", name="m", **options)
        return
    duckrough.fit(shop, "t", 'it\'s; "m"', **options)
    found = call(shop, "apply", "later", model='it\'s; "m"')
    assert_same_rows(found, call(shop, "predict", new="later", **options))


def test_it_outlives_its_source_the_process_and_an_export(path, tmp_path, monkeypatch):
    with duckrough.connect(path) as con:
        expected = call(con, "predict", new="later", key="id", coverage=0.99, form="points")
        score = duckrough.to_sql(con, "t", probability_of="left", dialect="postgres")
        con.execute(f"DROP TABLE t; EXPORT DATABASE '{tmp_path}/export'")
    with duckdb.connect(tmp_path / "copy.duckdb") as plain:
        plain.execute(f"IMPORT DATABASE '{tmp_path}/export'")
        ((name, options, scores, expression),) = plain.sql(
            "SELECT name, options, scores, expression FROM rough.models"
        ).fetchall()
        assert (name, json.loads(options)["coverage"]) == ("churn", 0.99)
        assert scores[1]["accuracy"] > 0.95 > scores[0]["accuracy"]
        assert plain.sql(
            f"SELECT avg((({expression}) = outcome)::INT) > 0.95 FROM later"
        ).fetchall() == [(True,)]
    for file in (path, tmp_path / "copy.duckdb"):
        unload(monkeypatch)
        with duckrough.connect(file, read_only=True) as con:
            assert_same_rows(call(con, "apply", "later", model="churn"), expected)
            assert (
                duckrough.to_sql(con, model="churn", probability_of="left", dialect="postgres")
                == score
            )
            assert "read-only" in refusal(con, "fit", "later", name="other")
            assert "read-only" in refusal(con, "forget", "churn")


def test_rows_stream_in_order_and_the_model_is_sent_once(shop, monkeypatch):
    unload(monkeypatch)
    sizes, predict = [], prediction.Predictor.predict

    def counted(predictor, rows, *others):
        sizes.append(rows.shape[1])
        return predict(predictor, rows, *others)

    shop.execute("CREATE VIEW many AS FROM customers(0, 9000)")
    expected = call(shop, "predict", new="many", key="id", coverage=0.99, form="points")
    monkeypatch.setattr(prediction.Predictor, "predict", counted)
    assert_same_rows(call(shop, "apply", "many", model="churn"), expected)
    assert sum(sizes) == 9000
    assert max(sizes) < 5000
    shop.execute("UPDATE __rough.pages SET data = 'x'")
    shop.execute("CREATE VIEW endless AS FROM customers(0, 100000000000)")
    assert len(shop.sql("FROM rough_apply('endless', model := 'churn') LIMIT 3").fetchall()) == 3
    unload(monkeypatch)
    assert "damaged; fit it again" in refusal(shop, "apply", "later", model="churn")


def test_a_lateral_join_may_give_the_options(shop):
    query = """SELECT c, sum(len(possible)) FROM (VALUES (0.5), (0.9999)) AS v(c),
        rough_apply('later', model := 'churn', coverage := c) GROUP BY c ORDER BY c"""
    assert [total for _, total in shop.sql(query).fetchall()] == [300, 600]


@pytest.mark.parametrize("match_missing", [False, True])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_the_index_finds_what_one_scan_of_all_rows_does(has_gaps, match_missing):
    random = np.random.default_rng(0)
    values = np.vstack(
        [random.normal(size=(2, 300)), random.integers(1, 9, (2, 300)) * [[1], [99]]]
    )
    values[:2, 200:] = values[:2, 200:].clip(-1, 1)
    values[2:, 280:] = random.integers(0, 12, (2, 20))
    values[(random.random(values.shape) < 0.1) & (has_gaps | (np.arange(300) >= 200))] = np.nan
    target = Classes(random.integers(0, 2, 300, np.int32), ["a", "b"])
    table = DecisionTable(
        list("wxyz"), values, np.arange(4) > 1, np.zeros(4), target, match_missing
    )
    weights, known, later = np.array([1, 0.3, 0.5, 0.2]), np.arange(200), np.arange(200, 300)
    index, rows = Index(table.take(known), weights, None, Workers()), table.take(later)
    answering = lambda objects: np.zeros((len(objects), 2)), np.asarray, Workers()
    found = index.predict(rows, index.originals(rows), *answering)
    placed = place(table, weights, Workers())
    for row, nearest in zip(later, found.nearest, strict=True):
        (pairs,) = naive.nearest_of_each_class(
            placed.space.coordinates, placed.caps, [0] * 300, 200, row, 3
        ).values()
        assert nearest.tolist() == [at for _, at in pairs]


def test_replacing_and_forgetting(shop):
    before = call(shop, "apply", "later", model="churn")
    assert "fewer folds" in refusal(shop, "fit", name="churn", folds=1000)
    assert call(shop, "apply", "later", model="churn") == before
    shop.execute(
        "PREPARE scored AS SELECT any_value(estimate) FROM rough_apply('later', model := 'churn')"
    )
    duckrough.fit(shop, "t", "churn", decision="bill", folds=2)
    assert shop.execute("EXECUTE scored").fetchall()[0][0] > 0
    counts = "SELECT count(DISTINCT generation) FROM __rough.pages"
    assert shop.sql(counts).fetchall() == [(1,)]
    assert "has no classes" in refusal(shop, "sql", model="churn", probability_of="1")
    duckrough.track(shop, "t", mode="deferred")
    duckrough.untrack(shop, "t")
    assert shop.sql("SELECT decision FROM rough.models").fetchall() == [("bill",)]
    duckrough.forget(shop, "churn")
    assert not shop.sql("FROM duckdb_schemas() WHERE contains(schema_name, 'rough')").fetchall()
    for function in ("apply", "check", "sql"):
        assert "no model 'churn'" in refusal(shop, function, model="churn")
    assert "no model 'churn'" in refusal(shop, "forget", "churn")


def test_the_reference_rows_are_bounded(shop, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_STORED_CELLS", 400)
    assert duckrough.fit(shop, "t", "small", folds=2, form="neighbors")["objects"] == 100


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ("FROM later", {"model": "other"}, "no model 'other'"),
        ("FROM later WHERE false", {"model": "other"}, "no model 'other'"),
        ("FROM later", {"model": None}, "give model :="),
        ("FROM later", {"coverage": 2}, "over 0 and under 1"),
        ("SELECT * EXCLUDE (calls) FROM later", {}, "no column 'calls', which the model needs"),
        ("SELECT * EXCLUDE (id) FROM later", {}, "no column 'id'"),
        ("SELECT * REPLACE (calls AS plan) FROM later", {}, "'plan' is VARCHAR in the source"),
        ("SELECT * REPLACE (plan AS calls) FROM later", {}, "'calls'"),
    ],
)
def test_bad_input(shop, rows, options, words):
    shop.execute(f"CREATE VIEW v AS {rows}")
    assert words in refusal(shop, "apply", "v", **{"model": "churn"} | options)


def test_more_bad_input(shop, monkeypatch):
    assert "give name :=" in refusal(shop, "fit")
    assert "balanced has no use" in refusal(shop, "sql", model="churn", balanced=True)
    unload(monkeypatch)
    monkeypatch.setattr(loading, "VERSION", 2)
    assert "upgrade duckrough" in refusal(shop, "apply", model="churn")


def test_a_file_is_read_as_the_sources_file_was(shop, tmp_path):
    days = "SELECT DATE '2024-01-01' + range::INT AS day, isodow(day) > 5 AS rest FROM range({})"
    for name, size in (("source", 200), ("new", 12)):  # The new days could be months.
        shop.execute(
            f"COPY ({days.format(size)}) TO '{tmp_path}/{name}.csv' (DATEFORMAT '%m/%d/%Y')"
        )
    duckrough.fit(shop, f"{tmp_path}/source.csv", "rest", independent=True, folds=2)
    (tmp_path / "source.csv").unlink()
    found = call(shop, "apply", f"{tmp_path}/new.csv", model="rest")
    assert column(found, "predicted") == column(found, "decision")
    assert column(duckrough.check(shop, f"{tmp_path}/new.csv", "rest"), "problem") == [None]


def problems(con, source, name):
    return {
        row["attribute"]: row["problem"]
        for row in duckrough.check(con, source, name)
        if row["problem"]
    }


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("plan", "upper(plan)", "the case changed"),
        ("plan", "if(id % 50 = 0, 'Pro', plan)", "'Pro' for 'pro'"),
        ("plan", "replace(plan, 'basic', 'entry')", "such as 'entry'"),
        ("plan", "'pro'", "every value is 'pro'"),
        ("plan", "id", "is VARCHAR in the source"),
        ("calls", "NULL", "100% missing, against 9%"),
        ("calls", "0", "every value is '0'"),
        ("weight", "weight * 2.2", "another unit"),
        ("weight", "-weight", "100% outside"),
        ("weight", "weight / 100", "another unit"),
        ("calls", "if(id % 7 < 2, -999, calls)", "% of the values are '-999'"),
        ("plan", "if(id % 5 > 0, 'basic', plan)", "% of the values are 'basic'"),
        (
            "plan",
            "if(plan = 'basic', ['plus', 'pro'][id % 2 + 1], plan)",
            "'basic' has all but gone",
        ),
    ],
)
def test_check_names_a_broken_column(shop, name, cell, words):
    shop.execute(f"CREATE VIEW v AS SELECT * REPLACE ({cell} AS {name}) FROM later")
    found = problems(shop, "v", "churn")
    assert list(found) == [name]
    assert words in found[name]


def test_check_counts_and_is_quiet_on_fresh_rows(shop):
    for size in (1, 5, 30, 3000):
        shop.execute(f"CREATE OR REPLACE VIEW v AS FROM customers(5000, {5000 + size})")
        assert not problems(shop, "v", "churn")
    shop.execute(f"DELETE FROM later; {ODD}; ALTER TABLE later DROP bill")
    assert [list(row.values())[:-1] for row in duckrough.check(shop, "later", "churn")] == [
        ["plan", 0, 0.5, 0.5, 0, None],
        ["weight", 0, 0.5, 0, 0.5, None],
        ["calls", 37 / 400, 0, 0, 0.5, None],
        ["bill", 0, 1, None, None, None],  # The model does not use it.
    ]
    shop.execute("ALTER TABLE later DROP calls")
    assert problems(shop, "later", "churn") == {"calls": "the rows have no such column"}


def test_check_tells_how_far_a_change_moves_the_mean_answer(shop):
    shop.execute("CREATE VIEW v AS SELECT * REPLACE (calls % 3 AS calls) FROM t")
    before, now = (
        np.mean(
            [
                own["left"]
                for own in column(call(shop, "apply", rows, model="churn"), "probabilities")
            ]
        )
        for rows in "tv"
    )
    effects = {row["attribute"]: row["effect"] for row in duckrough.check(shop, "v", "churn")}
    assert now < before - 0.2
    assert effects == pytest.approx(
        {"calls": now - before, "plan": 0, "weight": 0, "bill": 0}, abs=0.03
    )


def test_check_passes_each_day_of_its_source_but_not_in_cents(fresh):
    random, day = np.random.default_rng(0), np.arange(61).repeat(60)
    is_salary = (day % 30 == 29) & (random.random(len(day)) < 0.7)
    amount = np.exp(random.normal(np.where(is_salary, 7, 4), 0.5)).round(2)
    flag = random.random(len(day)) < amount / (amount + 150)
    create(fresh, {"day": np.datetime64("2024-05-01") + day, "amount": amount, "flag": flag})
    duckrough.fit(fresh, "t", "m", folds=2)
    for date, factor in (("05-03", 1), ("05-30", 1), ("06-29", 1), ("05-03", 100)):
        cells = f"* REPLACE (amount * {factor} AS amount)"
        fresh.execute(
            f"CREATE OR REPLACE VIEW v AS SELECT {cells} FROM t WHERE day = '2024-{date}'"
        )
        assert list(problems(fresh, "v", "m")) == ["amount"] * (factor > 1)


def test_check_passes_a_title_in_another_case_among_ever_new_ones(fresh):
    fresh.execute("""CREATE TABLE titles AS SELECT range AS id, range % 3 = 0 AS class,
            'Course ' || if(range % 3, md5_number_lower(range || '') % 300, range % 2) AS title
            FROM range(900);
        CREATE VIEW t AS FROM titles WHERE id < 600""")
    duckrough.fit(fresh, "t", "m", folds=2, decision="class", categorical=["title"])
    for rows, found in (("id = 603", []), ("true", ["title"])):
        cells = f"if({rows}, lower(title), title) AS title"
        fresh.execute(f"CREATE OR REPLACE VIEW v AS SELECT {cells} FROM titles WHERE id >= 600")
        assert list(problems(fresh, "v", "m")) == found


def test_a_profile_keeps_no_number_of_a_row_and_takes_any_size():
    cells = np.random.default_rng(0).uniform(-1, 1, 300)
    for own in (cells, cells * 1.7e308):
        with np.errstate(all="raise"):
            profile = Profile.of(0, own, 0.0, [Stretches(len(own))])
            assert profile.jump(own) is None and profile.distance(own) < 0.02
        assert not np.isin(np.abs([*profile.quantiles, *profile.sizes]), np.abs(own)).any()


def test_check_is_quiet_on_a_series_that_moves_on(fresh):
    random, steps = np.random.default_rng(0), np.arange(1200)
    price = 100 * np.exp(np.cumsum(random.normal(0.002, 0.01, 1200)))
    rain = np.where(steps // 100 % 2, 0, random.exponential(size=1200))
    season = pa.array(steps // 150).cast(pa.string()).to_numpy(zero_copy_only=False) + "th"
    create(fresh, {"price": price, "rain": rain, "season": season, "up": random.random(1200) < 0.5})
    fresh.execute("""CREATE VIEW past AS FROM t LIMIT 1000; CREATE VIEW v AS FROM t OFFSET 1100;
        CREATE VIEW cents AS SELECT * REPLACE (100 * price AS price) FROM v""")
    duckrough.fit(fresh, "past", "m", folds=2, form="neighbors")  # It uses every column.
    assert duckrough.check(fresh, "v", "m")[0]["outside"] > 0.5
    assert not problems(fresh, "v", "m")
    assert list(problems(fresh, "cents", "m")) == ["price"]


def test_command_line(path, capsys):
    def run(*words):
        return main([*words, "--db", path]), capsys.readouterr().out

    assert run("fit", "t", "--name", "m", "--folds", "2")[0] == 0
    run("sql", "CREATE VIEW v AS SELECT * REPLACE (upper(plan) AS plan) FROM later")
    before = Path(path).read_bytes()
    assert len(json.loads(run("apply", "later", "--model", "m", "--format", "json")[1])) == 300
    assert [run("check", rows, "--model", "m")[0] for rows in ("later", "v")] == [0, 3]
    assert run("to-sql", "--model", "m", "--dialect", "sqlite")[1].startswith("CASE")
    assert run("effects", "--model", "m", "--format", "csv")[1].startswith("term,attributes")
    assert len(json.loads(run("explain", "later", "--model", "m", "--format", "json")[1])) == 900
    assert Path(path).read_bytes() == before
    assert [run("forget", "m")[0] for _ in range(2)] == [0, 1]


def test_a_pickle_names_none_of_our_inner_classes(shop):
    X = shop.sql("SELECT plan, weight, calls FROM t").df()
    saved = pickle.dumps(RoughRuleClassifier().fit(X, X["weight"] > 70))
    assert saved.count(b"duckrough") == 1
    assert (pickle.loads(saved).predict(X) == (X["weight"] > 70)).all()
