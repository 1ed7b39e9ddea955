"""One table with every column type, through every function and front end.

The cases follow from the declarations and from `__all__`, so what is added later joins by itself.
"""

import inspect
import json
import shutil
from functools import cache

import duckdb
import pytest

import duckrough
from duckrough import plot, sklearn
from duckrough.cli import main
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.functions.declaration import SECOND_SOURCES
from duckrough.database.macros import call_sql
from duckrough.sql.inputs import IS_DUCKDB_1
from duckrough.sql.names import identifier, literal
from tests.processes import exit_status
from tests.support import call, column, refusal
from tests.table.test_types import ALL, OTHER

TYPES = list(ALL)
NAMES = {kind: f"as {kind.lower()}" for kind in TYPES}
READINGS = {
    "guessed": {"decision": "status"},
    "all": {
        "decision": "status",
        "attributes": ["signal", "day", *NAMES.values()],
        "categorical": [NAMES[kind] for kind in TYPES if kind in OTHER or kind == "TIMESTAMPTZ"],
    },
    "number": {"decision": "bill", "exclude": ["status"]},
}
# The types that each kind of frame cannot hold.
LACKING = {
    "to_arrow_table": [],
    "df": ["UHUGEINT", "BIGNUM", "TIMETZ"],
    "pl": ["UNION(a VARCHAR, b INTEGER[])", "INTERVAL"],
}
ON_SOURCES = [name for name, own in PUBLIC_FUNCTIONS.items() if own.reads not in ("name", "state")]
TRACKED = {
    "nightly": {"mode": "deferred", **READINGS["all"]},
    "watched": {"method": "select", **READINGS["all"]},
}
if IS_DUCKDB_1:
    TRACKED["watched"]["mode"] = "deferred"
else:
    TRACKED["live"] = READINGS["all"]
    TRACKED["counted"] = {"delta": 0.01, **READINGS["guessed"]}


def cell(kind, choice):
    """One of a type's two values, or NULL."""
    return f"[{', '.join(f'{literal(text)}::{kind}' for text in ALL[kind])}][1 + {choice}]"


def rows(start, stop):
    """The status follows from `signal`. Each other column is its own mix of values and NULL."""
    cells = ", ".join(
        f"{cell(kind, f'(range * range * {at + 1} + range * 7) % 101 % 3')} AS {identifier(name)}"
        for at, (kind, name) in enumerate(NAMES.items())
    )
    return f"""SELECT 'k' || range AS code, range AS order_no,
        DATE '2024-01-01' + range::INT AS day, range * range * 13 % 101 % 41 AS signal,
        {cells}, 2.5 * signal + range * 7 % 5 AS bill,
        CASE WHEN range % 29 = 28 THEN NULL WHEN signal > 20 THEN 'high' ELSE 'low' END AS status
        FROM range({start}, {stop})"""


def takes_a_number(options):
    kind = options.get("decision_kind")
    return "model" in options or (kind is not None and kind.kind.convert("number") is not None)


def arguments(name, reading):
    """What a function needs, and those options of a reading that it takes."""
    accepted = PUBLIC_FUNCTIONS[name].options
    if "model" in accepted and (
        "decision" not in accepted or PUBLIC_FUNCTIONS[name].reads == "stream"
    ):
        return {"model": reading}
    given = READINGS[reading] | dict.fromkeys(SECOND_SOURCES, "later") | {"baseline": "otherwise"}
    given |= {"name": "another", "key": "code", "max_reducts": 3, "deltas": [0.1]}
    given |= {"tolerance": 0.05} if name == "dependencies" else {}  # Some rows have no status.
    given |= {"delta": 1} if name == "neighbors" else {}
    return {option: value for option, value in given.items() if option in accepted}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("types") / "plant.duckdb"
    with duckrough.connect(path, config={"storage_compatibility_version": "latest"}) as con:
        con.execute(f"CREATE TABLE t AS {rows(0, 120)}; CREATE TABLE later AS {rows(120, 200)}")
        con.execute("""CREATE TABLE otherwise AS SELECT * REPLACE (
            if(signal > 30, 'high', 'low') AS status, least(bill, 60) AS bill) FROM t""")
        con.execute("CREATE TABLE no_rows AS FROM t LIMIT 0")
        for reading, options in READINGS.items():
            duckrough.fit(con, "t", reading, key="code", **options)
    return path


@pytest.fixture(scope="module")
def plant(original):
    with duckrough.connect(shutil.copy(original, original.with_name("open.duckdb"))) as con:
        yield con


@cache
def answer(plant, name, source, reading):
    return call(plant, name, source, **arguments(name, reading))


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        (name, reading)
        for name in ON_SOURCES
        for reading in READINGS
        if reading != "number" or takes_a_number(PUBLIC_FUNCTIONS[name].options)
    ],
)
def test_a_function_answers(plant, name, reading):
    options = arguments(name, reading)
    found = answer(plant, name, "later" if "model" in options else "t", reading)
    assert list(found[0]) == PUBLIC_FUNCTIONS[name].columns.names
    if PUBLIC_FUNCTIONS[name].reads == "stream":  # A row's answer does not depend on the others.
        plant.execute("CREATE OR REPLACE TEMP VIEW first_row AS FROM later LIMIT 1")
        alone = call(plant, name, "first_row", **options)
        assert alone and alone == found[: len(alone)]


@pytest.mark.parametrize("name", ON_SOURCES)
def test_a_function_meets_no_rows(plant, name):
    options = arguments(name, "all")
    if PUBLIC_FUNCTIONS[name].reads == "stream":
        assert call(plant, name, "no_rows", **options) == []
    elif PUBLIC_FUNCTIONS[name].reads == "grouped":
        assert column(call(plant, name, "no_rows", **options), "note") == ["the source has no rows"]
    else:
        assert " rows" in refusal(plant, name, "no_rows", **options)
    if "new" in options:
        assert call(plant, name, **options | {"new": "no_rows"}) == []


@pytest.mark.parametrize("reading", READINGS)
def test_a_stored_model_agrees_with_a_prediction_and_passes_its_check(plant, reading):
    predicted = call(plant, "predict", form="points", **arguments("predict", reading))
    assert call(plant, "apply", "later", model=reading) == predicted
    assert not any(column(call(plant, "check", "t", model=reading), "problem"))


@pytest.mark.parametrize("kind", TYPES)
def test_a_model_that_rests_on_a_type(con, kind):
    """Only the column's value, and whether it has one, can tell the three classes apart."""
    choice = "range * range * 7 % 101 % 3"
    con.execute(
        f"CREATE TABLE t AS SELECT {cell(kind, choice)} AS x, 'c' || {choice} AS y FROM range(90)"
    )
    con.execute("ALTER TABLE t ADD other INT; UPDATE t SET other = rowid % 2")
    options = {"attributes": ["x", "other"], "categorical": ["x"] * (kind in OTHER)}
    duckrough.fit(con, "t", "of_a_type", decision="y", independent=True, **options)
    truth = con.sql("SELECT y FROM t").fetchall()
    assert duckrough.apply(con, "t", "of_a_type").select("predicted").fetchall() == truth
    if kind in ("VARIANT", "GEOMETRY"):
        assert "cast it to VARCHAR" in refusal(con, "sql", model="of_a_type")
        return
    assert con.sql(f"SELECT {duckrough.to_sql(con, model='of_a_type')} FROM t").fetchall() == truth
    assert not any(column(duckrough.check(con, "t", "of_a_type"), "problem"))
    duckrough.forget(con, "of_a_type")


@pytest.mark.parametrize("name", ON_SOURCES)
def test_the_command_line_gives_the_rows_of_sql(original, plant, name, capsys):
    options, flags = arguments(name, "guessed"), []
    for option, value in options.items():
        values = value if isinstance(value, list) else [value]
        flags += ["--" + option.replace("_", "-"), *map(str, values)]
    command = "to-sql" if name == "sql" else name
    before = original.read_bytes()
    assert main([command, "t", "--db", str(original), "--format", "json", *flags]) == 0
    assert PUBLIC_FUNCTIONS[name].writes or original.read_bytes() == before
    printed, found = json.loads(capsys.readouterr().out), answer(plant, name, "t", "guessed")
    first, *others = PUBLIC_FUNCTIONS[name].columns.names
    assert list(printed[0]) == [first, *others]
    assert column(printed, first) == column(found, first)


@pytest.mark.parametrize("name", sklearn.__all__)
@pytest.mark.parametrize("frame", LACKING)
def test_an_estimator(plant, name, frame):
    estimator = getattr(sklearn, name)()
    target = "bill" if name.endswith("Regressor") else "status"
    lacking = [identifier(NAMES[kind]) for kind in LACKING[frame]]
    left_out = ", ".join(["status", "bill", *lacking])

    def split(table):
        known = plant.sql(f"FROM {table} WHERE status IS NOT NULL")
        X = getattr(known.select(f"* EXCLUDE ({left_out})"), frame)()
        return X, [value for (value,) in known.select(target).fetchall()]

    estimator.fit(*split("t"))
    if hasattr(estimator, "score"):
        assert estimator.score(*split("later")) > 0.9
    else:
        assert estimator.get_feature_names_out().tolist() == ["signal"]
        assert estimator.transform(split("later")[0]).shape == (78, 1)


@pytest.mark.parametrize("name", plot.__all__)
def test_a_chart(plant, name):
    draw = getattr(plot, name)
    parameters = inspect.signature(draw).parameters
    options = READINGS["guessed"] if "options" in parameters else {}
    if name == "history":
        call(plant, "track", mode="deferred", **READINGS["guessed"])
    axes = {"x": "signal", "y": NAMES["HUGEINT"]}
    ax = draw(plant, "t", **{key: axes[key] for key in axes.keys() & parameters}, **options)
    assert all(panel.has_data() for panel in ax.child_axes or [ax])


WRITES = [
    f"INSERT INTO {{0}} {rows(120, 123)}",
    "INSERT INTO {0} FROM no_rows; INSERT OR REPLACE INTO {0} "
    "SELECT * REPLACE (20 AS signal) FROM t WHERE order_no = 7",
    "UPDATE {0} SET status = 'high', \"as timestamptz\" = NULL WHERE order_no IN (8, 9)",
    "DELETE FROM {0} WHERE order_no % 10 = 3",
    "TRUNCATE {0}",
    "INSERT INTO {0} FROM t",
]


def test_each_kind_of_write_from_a_new_process(original, tmp_path):
    path = shutil.copy(original, tmp_path)
    with duckrough.connect(path) as con:
        for table, options in TRACKED.items():
            con.execute(
                f"CREATE TABLE {table} AS FROM t; ALTER TABLE {table} ADD PRIMARY KEY (code)"
            )
            call(con, "track", table, key="code", **options)
    for write in WRITES:
        statements = "; ".join(write.replace("{0}", table) for table in TRACKED)
        command = "from duckrough.cli import main; raise SystemExit(main(arguments))"
        assert exit_status(command, arguments=["sql", statements, "--db", path]) == 0
        with duckrough.connect(path) as con:
            for table, options in TRACKED.items():
                check_tracked(con, table, options, is_upsert="OR REPLACE" in write)
    with duckrough.connect(path) as con:
        without_a_cursor = duckdb.connect(path)  # As another client reads, through the extension.
    with without_a_cursor:
        for name, function in PUBLIC_FUNCTIONS.items():
            if function.reads == "state":
                found = call(without_a_cursor, name, "nightly")
                assert found and not any(row.get("stale") for row in found)


def check_tracked(con, table, options, is_upsert):
    is_empty, is_reduct = not len(con.table(table)), "method" not in options
    if is_empty and not is_reduct:
        assert "too few rows" in refusal(con, "refresh", table)
        return
    awaits_test = is_upsert and not is_reduct
    if awaits_test:  # A selection has not taken the changed row in.
        assert call(con, "status", table)[0]["stale"]
    if awaits_test or options.get("mode") == "deferred":
        call(con, "refresh", table)
    (status,) = call(con, "status", table)
    assert (status["stale"], status["problem"]) == (False, None)
    if is_reduct:
        counts = "SELECT key, decision, neighbors, same_class"
        own = {name: value for name, value in options.items() if name != "mode"}
        fresh = call_sql(
            PUBLIC_FUNCTIONS["granules"], table, {"key": "code", "exclude": ["order_no"], **own}
        )
        stored = con.sql(f"{counts} FROM rough_objects('{table}')").fetchall()
        assert sorted(stored) == (
            [] if is_empty else sorted(con.sql(f"{counts} {fresh}").fetchall())
        )
