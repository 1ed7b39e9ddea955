import numpy as np
import pytest

from tests import naive
from tests.support import attributes, call, column, create, refusal


def readings(size=60, seed=0):
    random = np.random.default_rng(seed)
    c, b = random.normal(size=(2, size)).round(2)
    gappy = [None if row % 9 == 0 else own for row, own in enumerate(c.tolist())]
    columns = {"c": c, "same": c, "f": 1.8 * c + 32, "mirror": 5 - c, "single": c.astype("f")}
    columns |= {"near": c + (np.arange(size) == 7) * 1e-4, "cube": c**3, "b": b}
    columns = {name: own.tolist() for name, own in columns.items()}
    columns |= {"gappy": gappy, "gappy_too": [own and 2 * own for own in gappy]}
    return columns, [f"k{own}" for own in (c + b > 0).astype(int)]


def copies(con, **options):
    rows = call(con, "columns", **options)
    reasons = {row["name"]: row["reason"] for row in rows if row["role"] == "ignored"}
    return {name: own[10:] for name, own in reasons.items() if own.startswith("a copy of ")}


@pytest.mark.parametrize(("scale", "count"), [("minmax", 5), ("none", 3), ("rank", 7)])
def test_a_copy_is_what_has_the_same_gaps(con, scale, count):
    columns, labels = readings()
    create(con, columns | {"class": labels})
    expected = naive.Table(columns, labels, scale=scale).copies()
    assert copies(con, scale=scale) == expected and len(expected) == count
    rest = {name: own for name, own in columns.items() if name not in expected}
    assert attributes(con, scale=scale) == naive.Table(rest, labels, scale=scale).reduct()
    assert column(call(con, "rank", scale=scale), "attribute") == list(rest)


def test_a_copy_stays_when_it_is_named_or_the_objects_are_few(con):
    columns, labels = readings()
    create(con, columns | {"class": labels})
    assert column(call(con, "rank", attributes=["c", "f"]), "attribute") == ["c", "f"]
    assert attributes(con, keep=["f"])[0] == "f"
    assert "near" not in copies(con, bins=3) and "f" in copies(con, bins=3)
    assert "gappy" not in copies(con, missing="drop")  # It alone drops its rows.
    con.execute("DELETE FROM t WHERE rowid >= 19")
    assert copies(con) == {}


def test_all_reducts_have_the_cheapest_of_copies(con):
    columns, labels = readings()
    create(con, {name: columns[name] for name in ("c", "f", "mirror", "b")} | {"class": labels})
    assert column(call(con, "reducts"), "attributes") == [["c", "b"]]
    found = call(con, "reducts", costs={"c": 5, "MIRROR": 0.5})
    assert [(row["attributes"], row["cost"]) for row in found] == [(["mirror", "b"], 1.5)]


@pytest.mark.parametrize("scale", ["minmax", "none", "rank"])
def test_radii_against_the_brute_force(con, scale):
    columns, labels = readings()
    columns = {name: columns[name] for name in ("gappy", "cube", "b")}
    create(con, columns | {"class": labels})
    options = {"radii": {"gappy": 0.5, "b": 0.25}, "scale": scale}
    for delta, swept in zip(
        (0.1, 0.3), call(con, "sweep", deltas=[0.1, 0.3], **options), strict=True
    ):
        table = naive.Table(columns, labels, delta=delta, **options)
        granules = call(con, "granules", delta=delta, **options)
        assert column(granules, "neighbors") == table.counts(table.names)[0].tolist()
        assert column(granules, "layer") == table.layers(table.names)
        assert attributes(con, delta=delta, **options) == table.reduct() == swept["attributes"]


def test_a_radius_owes_nothing_to_the_range(con):
    create(con, {"temp": [20, 20.5, 21.01, 1e6], "class": list("abab")})
    found = call(con, "neighbors", radii={"TEMP": 0.5}, delta=0.2)
    assert [(row["object"], row["neighbor"]) for row in found] == [(1, 2)]
    assert found[0]["distance"] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"radii": {"tmp": 1}}, "did you mean 'temp'"),
        ({"radii": {"temp": 0}}, "numbers over 0"),
        ({"radii": {"kind": 1}}, "no numeric attribute"),
        ({"radii": {"class": 1}}, "no numeric attribute"),
        ({"radii": {"temp": 1}, "bins": 3}, "bins makes categories"),
        ({"radii": {"temp": 1}, "delta": 0}, "delta, which is 0"),
    ],
)
def test_bad_radii_are_refused(con, options, words):
    create(con, {"temp": [1.5, 2, 4], "kind": list("xyx"), "class": list("aba")})
    assert words in refusal(con, **options)
