"""Layers, granules and neighbours against the brute force."""

from unittest import mock

import numpy as np
import pytest

from duckrough.granulation.geometry import estimates, space
from tests.support import call, column, create, create_sensors, random_case, refusal

CASES = [(seed, (30, 70, 200)) for seed in range(40)] + [(seed, [1300]) for seed in range(40, 48)]


@pytest.mark.parametrize(("seed", "sizes"), CASES)
def test_granules_and_layers(con, seed, sizes):
    case = random_case(seed, sizes)
    table = case.load(con)
    rows, layers = call(con, "granules", **case.options), call(con, "layers", **case.options)
    total, own = table.counts(table.names)
    assert column(rows, "object") == column(layers, "object") == [row + 1 for row in table.rows]
    assert column(rows, "layer") == column(layers, "layer") == table.layers(table.names)
    assert column(rows, "decision") == table.labels.tolist()
    assert column(rows, "neighbors") == total.tolist()
    assert column(rows, "same_class") == own.tolist()
    assert column(rows, "entropy_term") == (total - own).tolist()
    assert column(rows, "region") == np.where(total == own, "positive", "boundary").tolist()
    keys = np.array(column(rows, "layer"), float)
    assert not (table.neighbors(table.names) & (np.abs(keys[:, None] - keys) > 1)).any()


@pytest.mark.parametrize(("seed", "sizes"), CASES[20:44])
def test_neighbors(con, seed, sizes):
    case = random_case(seed, sizes)
    table, conflicts = case.load(con), seed % 3 == 0
    found = con.sql(
        f"FROM rough_neighbors('t', conflicts := {conflicts}, "
        f"{', '.join(f'{k} := {v!r}' for k, v in case.options.items())})"
    ).fetchnumpy()
    first, second = np.nonzero(np.triu(table.neighbors(table.names) & ~(table.same & conflicts), 1))
    positions = np.array(table.rows) + 1
    np.testing.assert_array_equal(found["object"], positions[first])
    np.testing.assert_array_equal(found["neighbor"], positions[second])
    np.testing.assert_array_equal(found["conflict"], ~table.same[first, second])
    np.testing.assert_array_equal(found["distance"], table.distances(table.names)[first, second])


def test_three_twentieths_is_within_the_default_delta(con):
    create(con, {"x": list(range(21)), "class": [0, 1] * 10 + [0]})
    assert max(column(call(con, "granules", attributes=["x"]), "neighbors")) == 7


def test_key_names_objects_and_is_no_attribute(con):
    create(
        con, {"serial": [10.5, 20.0, 30.0, 40.0], "x": [0, 0, 1, 1], "class": ["a", "b", None, "a"]}
    )
    (pair,) = call(con, "neighbors", key="SERIAL")
    assert (pair["key"], pair["neighbor_key"]) == ("10.5", "20.0")
    assert column(call(con, "granules", key="serial"), "key") == ["10.5", "20.0", "40.0"]
    assert column(call(con, "layers", key="serial"), "object") == [1, 2, 4]


def test_objects_keep_their_position_in_a_parallel_scan(con):
    create_sensors(con, rows=400_000)
    wrong = "SELECT count(*) FROM rough_layers('t', key := 'id') WHERE object <> key::INTEGER + 1"
    assert con.sql(wrong).fetchall() == [(0,)]


def test_too_many_pairs_are_refused(con):
    create_sensors(con)
    pairs = len(call(con, "neighbors"))
    assert len(call(con, "neighbors", max_pairs=pairs)) == pairs
    assert "max_pairs" in refusal(con, "neighbors", max_pairs=pairs - 1)
    con.execute("DROP TABLE t")
    create_sensors(con, rows=300_000)
    assert "more than 50,000,000 pairs" in refusal(con, "neighbors", delta=2)


@pytest.mark.parametrize("measure", ["entropy", "dependency", "error"])
def test_a_scan_on_all_attributes_skips_by_the_layer_keys(con, monkeypatch, measure):
    """Keys that part all objects far must show in the score, and the true ones must not."""
    monkeypatch.setattr(estimates, "_FEWEST_STEPS_FOR_LAYERS", 0)
    for seed in range(8):
        case = random_case(seed)
        table, options = case.load(con), case.options
        (row,) = call(con, "score", measure=measure, **options)
        assert row["score"] == pytest.approx(float(table.score(measure, table.names)))
    create(con, {"x": [0, 1] * 20, "y": [0, 1] * 20, "class": [0] * 20 + [1] * 20})
    before = call(con, "score", measure=measure, attributes=["x", "y"])
    monkeypatch.setattr(space, "layer_keys", lambda table, *_: 5 * table.labels[None])
    assert call(con, "score", measure=measure, attributes=["x", "y"]) != before


@pytest.mark.parametrize(("delta", "has_keys"), [(0.01, False), (0.5, True)])
def test_a_search_gets_layer_keys_only_for_a_long_scan(con, delta, has_keys):
    cells = ", ".join(f"hash(range, '{name}') % 9973 / 9973 AS {name}" for name in "abc")
    con.execute(f"CREATE TABLE t AS SELECT {cells}, range % 2 AS class FROM range(20000)")
    with mock.patch.object(space, "layer_keys", side_effect=space.layer_keys) as keys:
        call(con, "score", delta=delta)
    assert keys.called == has_keys
