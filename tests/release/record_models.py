"""The stored models and pickled estimators of a release, with its answers. record.py runs it.

In the release's database, the schema `expected` has three tables for each model:

| Table | Holds |
|---|---|
| `<name>_rows` | Later rows |
| `<name>_answers` | What `rough_apply` gave for them, or `rough_predict` where that failed |
| `<name>_sql` | For each `object`, the `answer` and each class's probability by `rough_sql` |
"""

import gzip
import pickle
from pathlib import Path

import duckdb

import duckrough
from duckrough import sklearn

CUSTOMERS = """
CREATE TABLE customers AS
SELECT
    range AS id,
    range * range * 7919 % 1009 / 1009 AS usage,
    (range * range * range + 11 * range) % 211 % 48 AS tenure,
    ['basic', 'plus', 'family', 'max'][1 + range * range % 29 % 4] AS plan,
    range * 37 % 11 < 4 AS paperless,
    (range * range * 613 + range) % 997 / 997 AS luck,
    DATE '2023-01-01' + (range * 2)::INTEGER AS day,
    TIMESTAMPTZ '2024-03-30 06:00:00+00' + INTERVAL (range * range % 31 % 3) DAYS AS launch,
    usage - tenure / 60 + 0.3 * (plan = 'basic')::INTEGER + 0.3 * luck AS risk
FROM range(300)
"""
_PLAIN = "id, usage, tenure, plan, paperless"
_CHURN = "if(risk > 0.35, 'left', 'stayed') AS churn"
_WEEKEND = "if(risk + (isodow(day) > 5)::INTEGER > 0.6, 'left', 'stayed') AS churn"
_MESSY = """id, '$' || format('{:,.2f}', usage * 3000) AS spent,
    if(id % 9 = 2, '?', tenure || ',5') AS months, if(id % 13 = 1, NULL, luck) AS luck,
    CASE id % 11 WHEN 3 THEN 'NA' WHEN 4 THEN NULL ELSE plan END AS plan, launch,
    if(risk + (epoch(launch) % 259200 < 86400)::INTEGER / 2 > 0.5, 'left', 'stayed') AS churn"""
# The columns and the options of each.
MODELS = {
    "two_classes": (f"{_PLAIN}, {_CHURN}", ", key := 'id'"),
    "many_classes": (f"{_PLAIN}, 'tier ' || floor(3 * risk + 2)::INTEGER % 4 AS tier", ""),
    "number": (
        f"{_PLAIN}, round(40 + 100 * risk, 2) AS bill",
        ", decision := 'bill', coverage := 0.8",
    ),
    "dated": (f"day, {_PLAIN}, {_WEEKEND}", ""),
    "day_first": (f"strftime(day, '%d/%m/%Y') AS signed, {_PLAIN}, {_WEEKEND}", ""),
    "messy": (_MESSY, ", categorical := ['launch']"),
}
# This one is fitted on a file. Its later rows hold the dates as text, as the file does.
TYPED = {"day_first": "* REPLACE (strptime(signed, '%d/%m/%Y')::DATE AS signed)"}
# The class, the columns and the parameters of each. The last column is y.
ESTIMATORS = {
    "rules_two": ("RoughRuleClassifier", MODELS["two_classes"][0], {}),
    "rules_many": ("RoughRuleClassifier", MODELS["many_classes"][0], {"max_rules": 5}),
    "rules_messy": ("RoughRuleClassifier", _MESSY, {"categorical": ["launch"]}),
    "neighbors_two": ("RoughNeighborsClassifier", MODELS["dated"][0], {}),
    "neighbors_many": ("RoughNeighborsClassifier", MODELS["many_classes"][0], {"balanced": True}),
    "regressor": ("RoughNeighborsRegressor", MODELS["number"][0], {}),
    "selector": ("RoughSelector", MODELS["two_classes"][0], {}),
    "reduct": ("RoughSelector", MODELS["many_classes"][0], {"measure": "entropy"}),
}


def earlier(columns):
    return f"SELECT {columns} FROM customers WHERE id < 260"


def later(columns):
    """Some have a category that is new, or a number that is missing or out of range."""
    return f"""SELECT {columns} FROM (
        SELECT * REPLACE (
            if(id = 297, 'novel', plan) AS plan,
            CASE id WHEN 298 THEN NULL WHEN 299 THEN 3 ELSE usage END AS usage
        )
        FROM customers WHERE id >= 260
    )"""


def write_models(con, folder):
    con.execute(f"{CUSTOMERS}; CREATE SCHEMA expected")
    for name, (columns, options) in MODELS.items():
        rows, source = f"expected.{name}_rows", "earlier"
        con.execute(f"CREATE TABLE earlier AS {earlier(columns)}")
        con.execute(f"CREATE TABLE {rows} AS {later(columns)}")
        if name in TYPED:
            source = Path(folder) / "earlier.csv"
            con.execute(f"COPY earlier TO '{source}'")
        con.execute(f"CREATE TEMP VIEW typed AS SELECT {TYPED.get(name, '*')} FROM {rows}")
        con.execute(f"CALL rough_fit('{source}', name := '{name}'{options})").fetchall()
        answers = f"CREATE TABLE expected.{name}_answers AS FROM"
        try:
            con.execute(f"{answers} rough_apply('{rows}', model := '{name}')")
        except duckdb.Error:
            print(f"{name}: by rough_predict")
            con.execute(f"{answers} rough_predict('{source}', new := 'typed'{options})")
        values = [f"{duckrough.to_sql(con, model=name)} AS answer"]
        if name != "number":
            decision = con.table("earlier").columns[-1]
            for (word,) in con.sql(
                f"SELECT DISTINCT {decision} FROM earlier ORDER BY 1"
            ).fetchall():
                values.append(
                    f'{duckrough.to_sql(con, model=name, probability_of=word)} AS "{word}"'
                )
        con.execute(
            f"CREATE TABLE expected.{name}_sql AS "
            f"SELECT row_number() OVER () AS object, {', '.join(values)} FROM typed"
        )
        con.execute("DROP TABLE earlier; DROP VIEW typed")
    con.execute("DROP TABLE customers")


def estimator_answers(con, estimator, columns):
    """All that a fitted estimator says of the later rows. `con` has the customers."""
    X, found = con.sql(later(columns)).df().iloc[:, :-1], {}
    for method in ("predict", "predict_proba", "transform"):
        if hasattr(estimator, method):
            found[method] = getattr(estimator, method)(X).tolist()
    if hasattr(estimator, "to_sql"):
        for word in (None, *estimator.classes_):
            query = f"SELECT {estimator.to_sql(probability_of=word)} FROM ({later(columns)})"
            found[f"to_sql {word}"] = [value for (value,) in con.sql(query).fetchall()]
    return found


def write_pickles(path):
    """A pickled dict of plain values: for each estimator, its own pickle and its answers."""
    saved = {}
    with duckdb.connect() as con:
        con.execute(CUSTOMERS)
        for name, (kind, columns, parameters) in ESTIMATORS.items():
            rows = con.sql(earlier(columns)).df()
            estimator = getattr(sklearn, kind)(**parameters).fit(
                rows.iloc[:, :-1], rows.iloc[:, -1]
            )
            saved[name] = pickle.dumps(estimator), estimator_answers(con, estimator, columns)
    path.write_bytes(gzip.compress(pickle.dumps(saved), mtime=0))
