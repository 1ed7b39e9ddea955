"""`rough_reducts` against a search through all subsets."""

import itertools
import threading
from types import SimpleNamespace

import duckdb
import numba
import numpy as np
import pytest

from duckrough.cli import main
from duckrough.runtime import clock
from duckrough.search.all_reducts import demands, discernibility, search, walk
from duckrough.search.all_reducts.referee import Referee
from tests.naive_reducts import all_reducts
from tests.support import (
    Case,
    attributes,
    call,
    column,
    create,
    create_sensors,
    data_path,
    needs_reference,
    random_case,
    refusal,
)


def listed(rows):
    return [(row["attributes"], row["cost"]) for row in rows]


def rich_case(seed, width=9, size=40):
    """Few rows for their columns, so that there are many reducts."""
    random = np.random.default_rng(seed)
    share = [0, 0.3, 1][seed % 3]
    columns = {
        f"c{index}": [f"w{code}" for code in random.integers(0, 4, size)]
        if random.random() < share
        else random.integers(0, 21, size).tolist()
        for index in range(width)
    }
    for cells in columns.values():
        cells[random.integers(size)] = None
        cells += cells[:3]  # Rows that nothing separates, some of them in different classes.
    options = {
        "delta": float(random.choice([0, 0.15, 0.3, 0.4])),
        "metric": str(random.choice(["euclidean", "euclidean", "manhattan", "chebyshev"])),
        "missing": str(random.choice(["value", "match", "drop"])),
    }
    return Case(columns, [f"k{label}" for label in random.integers(0, 3, size + 3)], options)


def random_question(seed, table):
    random = np.random.default_rng([seed, 1])
    question = {"measure": str(random.choice(["entropy", "correlation", "dependency"]))}
    if random.random() < 0.4:
        question["keep"] = random.choice(table.names, 2).tolist()
    if random.random() < 0.6:
        prices = [0, 0.1, 0.2, 0.3, 1, 2.5, 50]
        question["costs"] = {name: float(random.choice(prices)) for name in table.names[1:]} or None
    return question


def check_against_all_subsets(con, case, seed):
    table = case.load(con)
    question = random_question(seed, table)
    expected = all_reducts(table, **question)
    for most in {1000, 1, 3, len(expected)}:
        rows = call(con, "reducts", max_reducts=most, **case.options, **question)
        assert listed(rows) == expected[:most]
        assert [(row["reduct"], row["size"], row["proven"], row["complete"]) for row in rows] == [
            (number, len(names), True, most >= len(expected))
            for number, (names, _) in enumerate(expected[:most], 1)
        ]


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables(con, seed):
    check_against_all_subsets(con, random_case(seed), seed)


@pytest.mark.parametrize("seed", range(24))
def test_with_the_referee_alone(con, seed, monkeypatch):
    monkeypatch.setattr(discernibility, "_MOST_ATTRIBUTES", 0)
    check_against_all_subsets(con, rich_case(seed), seed)


@pytest.mark.parametrize("seed", range(12))
def test_with_the_survey_alone(con, seed, monkeypatch):
    monkeypatch.setattr(search, "_FIRST_SURVEY_SECONDS", np.inf)
    monkeypatch.setattr(Referee, "missed_pairs", None)
    case = rich_case(seed)
    case.options["metric"] = "chebyshev"
    check_against_all_subsets(con, case, seed)


def test_a_survey_with_too_many_sets_leaves_the_work_to_the_referee(con, monkeypatch):
    monkeypatch.setattr(search, "_FIRST_SURVEY_SECONDS", np.inf)
    monkeypatch.setattr(discernibility, "_MOST_SETS", 4)
    check_against_all_subsets(con, rich_case(2), 2)


@pytest.mark.parametrize(("metric", "delta"), [("euclidean", 0.02), ("chebyshev", 0.01)])
def test_more_tiles_than_a_group_holds(con, metric, delta):
    random = np.random.default_rng(0)
    columns = {name: random.random(1100).tolist() for name in "abcd"}
    columns["e"] = [round(cell, 2) for cell in columns["a"]]
    labels = [f"k{int(3 * cell)}" for cell in columns["a"]]
    case = Case(columns, labels, {"delta": delta, "metric": metric})
    expected = all_reducts(case.load(con))
    assert len(expected) > 1
    assert listed(call(con, "reducts", **case.options)) == expected


@pytest.mark.parametrize("seed", range(6))
def test_the_shared_attributes_are_the_core(con, seed):
    case = random_case(seed)
    options = case.options | {"measure": ["entropy", "dependency"][seed % 2]}
    case.load(con)
    sets = map(set, column(call(con, "reducts", **options), "attributes"))
    core = {row["attribute"] for row in call(con, "rank", **options) if row["in_core"]}
    assert set.intersection(*sets) == core


@pytest.mark.parametrize("seed", range(4))
def test_flags_hold_wherever_the_time_runs_out(con, seed, monkeypatch):
    """The clock ticks once each time that it is read."""
    case = rich_case(seed)
    case.options["delta"] = 0.3
    table = case.load(con)
    costs = {name: 1 + index % 3 for index, name in enumerate(table.names)}
    expected = all_reducts(table, costs=costs)
    greedy = sum(costs[name] for name in attributes(con, **case.options))
    ticks = itertools.count()
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    outcomes = set()
    for seconds in (0.5, 50, 150, 400, 800, 1500, 1e6):
        rows = call(con, "reducts", costs=costs, max_seconds=seconds, **case.options)
        assert listed(rows) == [entry for entry in expected if entry in listed(rows)]
        assert rows[0]["cost"] <= greedy
        unlisted = [cost for names, cost in expected if (names, cost) not in listed(rows)]
        for row in rows:
            assert not row["proven"] or row["cost"] <= min(unlisted, default=np.inf)
            assert not (row["complete"] and unlisted)
        outcomes.add(rows[0]["complete"])
    assert outcomes == {False, True}


def test_compiling_does_not_use_up_the_time(con, monkeypatch):
    """The only time that passes is an hour inside numba."""
    now = [0]
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def slow_to_type():
        pass

    @numba.extending.overload(slow_to_type)
    def _():
        now[0] += 3600
        return lambda: None

    first_use, advance = numba.njit(lambda: slow_to_type()), walk.Walk.advance
    monkeypatch.setattr(walk.Walk, "advance", lambda *args: first_use() or advance(*args))
    check_against_all_subsets(con, rich_case(1), 1)
    assert now[0] >= 3600


def create_twins(con, pairs):
    """Each pair of equal columns alone parts one row from the first: 2**pairs reducts."""
    rows = range(pairs + 1)
    columns = {
        f"{twin}{index}": [row == index for row in rows] for index in rows[1:] for twin in "ab"
    }
    create(con, columns | {"class": [row == 0 for row in rows]})


@pytest.mark.parametrize("pairs", [32, 70])
def test_astronomically_many_reducts(con, pairs):
    create_twins(con, pairs)
    rows = call(con, "reducts", max_reducts=40)
    choices = itertools.islice(itertools.product("ab", repeat=pairs), 40)
    assert column(rows, "attributes") == [
        [f"{twin}{index}" for index, twin in enumerate(choice, 1)] for choice in choices
    ]
    assert {(row["proven"], row["complete"]) for row in rows} == {(True, False)}


def test_the_list_has_a_budget(con, monkeypatch):
    monkeypatch.setattr(search, "MOST_CELLS", 600)
    create_twins(con, 30)
    rows = call(con, "reducts", max_reducts=10**12)
    assert [(row["proven"], row["complete"]) for row in rows] == [(True, False)] * 10


def test_the_demands_have_a_budget():
    width, random = 20_000, np.random.default_rng(0)
    prices = np.ones(width, np.int64)
    batch = demands.Demands.of(np.full(100, 9), random.integers(0, 2, (100, width)), prices)
    pool = batch
    for _ in range(5):
        pool = pool.joined(batch)
    assert len(pool.needs) < 400


def test_a_walk_goes_on_where_it_stopped():
    """Five disjoint sets of eight have 8**5 minimal hitting sets, too many for one stretch."""
    prices = np.ones(40, np.int64)
    pool = demands.Demands.of(np.ones(5, np.int64), np.eye(5, dtype=int).repeat(8, 1), prices)
    stroll, stretches = walk.Walk(prices), []
    while not stroll.is_over:
        stretches.append(stroll.advance(pool, walk.Ceiling(99, np.zeros(40, bool)), 10**5))
    sets = np.concatenate(stretches)
    assert len(stretches) > 1
    assert len(sets) == len(np.unique(sets, axis=0)) == 8**5
    assert (sets.reshape(-1, 5, 8).sum(axis=2) == 1).all()


def test_no_attribute_is_needed_where_none_helps(con):
    create_sensors(con)
    (row,) = call(con, "reducts", delta=5)
    assert (row["attributes"], row["cost"], row["proven"], row["complete"]) == ([], 0, True, True)


def test_costs_are_matched_as_sql_matches_names(con):
    create_sensors(con)
    query = "SELECT attributes, cost FROM rough_reducts('t', delta := 0.01, costs := MAP {%s})"
    rows = con.sql(query % "'A': 50, 'Twin': 0.5, 'id': 7").fetchall()
    assert rows == [(["twin", "b"], 1.5)]
    named = query.replace("delta", "attributes := ['a', 'twin', 'b'], delta")
    rows = con.sql(named % "'A': 50, 'Twin': 0.5, 'id': 7").fetchall()
    assert rows == [(["twin", "b"], 1.5), (["a", "b"], 51)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"costs": {"a": -1}}, "finite numbers from 0 up"),
        ({"costs": {"a": None}}, "finite numbers from 0 up"),
        ({"costs": {"a": float("inf")}}, "finite numbers from 0 up"),
        ({"costs": {"a": float("nan")}}, "finite numbers from 0 up"),
        ({"costs": {"twins": 2}}, "costs names 'twins', but the source has no such column"),
        ({"costs": {"b": 1e30}}, "cannot be added up exactly"),
        ({"measure": "fuzzy"}, "one of 'entropy', 'correlation', 'dependency'"),
        ({"beta": 0.8}, "beta must be 1"),
        ({"max_seconds": 0}, "over 0"),
        ({"keep": ["id"]}, "keep names 'id'"),
    ],
)
def test_refusals(con, options, words):
    create_sensors(con)
    assert words in refusal(con, "reducts", **options)


def test_a_column_has_one_cost(con):
    create_sensors(con)
    with pytest.raises(duckdb.InvalidInputException, match="'a' twice"):
        con.sql("FROM rough_reducts('t', costs := MAP {'a': 1, 'A': 2})").fetchall()


def test_an_interrupt_is_not_taken_for_the_deadline(fresh, monkeypatch):
    random, started = np.random.default_rng(0), threading.Event()
    create(
        fresh, {f"c{index}": random.random(300) for index in range(200)} | {"class": [0, 1] * 150}
    )
    advance = walk.Walk.advance
    monkeypatch.setattr(walk.Walk, "advance", lambda *args: started.set() or advance(*args))
    interrupter = threading.Thread(target=lambda: (started.wait(300), fresh.interrupt()))
    interrupter.start()
    with pytest.raises(duckdb.InterruptException):
        call(fresh, "reducts", delta=0.5, max_seconds=1e9)
    interrupter.join()
    for thread in threading.enumerate():
        if thread.name.startswith("duckrough"):
            thread.join(60)
            assert not thread.is_alive()


def test_command(tmp_path, capsys):
    path = tmp_path / "t.csv"
    path.write_text("lab,quick,class\nx,p,ill\ny,q,well\n")
    assert main(["reducts", str(path), "--costs", "lab=50", "--format", "csv"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:] == ['1,"[""quick""]",1,1.0,true,true', '2,"[""lab""]",1,50.0,true,true']


@needs_reference
@pytest.mark.parametrize(
    ("name", "count", "smallest"),
    [
        ("discrete/zoo", 33, 5),
        ("discrete/lymphography", 424, 6),
        ("discrete/mushroom", 292, 4),
        ("discrete/kr_vs_kp", 4, 29),
        ("tic_tac_toe", 9, 8),
    ],
)
def test_known_values(con, name, count, smallest):
    rows = call(con, "reducts", data_path(name))
    assert (len(rows), rows[0]["size"], rows[0]["complete"]) == (count, smallest, True)
