import pytest

import duckrough
from tests.support import call, refusal
from tests.tracking.checks import batch_only, check_current, forget, stored_ledger


def rows(start, stop, flat="0"):
    return f"""SELECT range AS id, range * 37 % 101 / 10 AS c, 1.8 * c + 32 AS f, -c AS minus,
        range * 13 % 47 / 47 AS b, ({flat})::DOUBLE AS flat, if(c / 10 + b > 1, 'hot', 'ok') status
        FROM range({start}, {stop})"""


def fitted(fresh):
    fit = stored_ledger(fresh).state.fit
    return fit.names, {name: copy.original for name, copy in fit.copies.items()}


@pytest.mark.parametrize("mode", ["immediate", "deferred"])
@pytest.mark.parametrize(
    ("write", "names", "copies"),
    [
        (f"INSERT INTO t SELECT * REPLACE (f + 0.01 AS f) FROM ({rows(70, 71)})", "c f b", {}),
        ("UPDATE t SET f = NULL WHERE id = 3", "c f b", {}),
        ("UPDATE t SET c = c + 1 WHERE id = 3", "c f b", {"minus": "f"}),
        (f"INSERT INTO t {rows(70, 75, 'b')}", "c b flat", {"f": "c"}),
        ("UPDATE t SET flat = 3 * b", "c b", {"f": "c", "flat": "b"}),
        ("UPDATE t SET f = 2 * f", "c b", {"f": "c"}),
        ("UPDATE t SET flat = 3 * b; UPDATE t SET f = f * f", "c f b", {"flat": "b"}),
    ],
)
def test_a_copy_joins_when_it_starts_to_differ(fresh, mode, write, names, copies):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 60)}")
    duckrough.track(fresh, "t", mode=mode, radii={"b": 0.1, "flat": 0.3})
    assert fitted(fresh) == (["c", "b"], {"f": "c", "minus": "c"})
    fresh.execute(write)
    if mode == "deferred":
        duckrough.refresh(fresh, "t")
    assert fitted(fresh) == (names.split(), {"minus": "c"} | copies)
    check_current(fresh)


def test_rows_that_keep_to_a_copy_need_no_other_row(fresh):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 60)}")
    duckrough.track(fresh, "t")
    for values in ("60, 100, 212, -100", "61, NULL, NULL, NULL"):
        forget(fresh)
        with batch_only():
            fresh.execute(f"INSERT INTO t VALUES ({values}, 0.5, 0, 'hot')")
        check_current(fresh)
    assert fitted(fresh)[0] == ["c", "b"]


@pytest.mark.parametrize(("dropped", "names"), [("c", ["f", "b"]), ("f", ["c", "b"])])
def test_either_side_of_a_copy_may_be_dropped(fresh, dropped, names):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 60)}")
    duckrough.track(fresh, "t", mode="deferred")
    fresh.execute(f"ALTER TABLE t DROP {dropped}")
    duckrough.refresh(fresh, "t")
    assert fitted(fresh) == (names, {"minus": names[0]})
    check_current(fresh)


def test_radii_are_for_a_reduct_and_have_no_range_to_drift(fresh):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 60)}")
    assert "no use with method" in refusal(fresh, "track", method="select", radii={"b": 1})
    duckrough.track(fresh, "t", radii={"b": 0.1})
    fresh.execute("UPDATE t SET b = 50 WHERE id = 3")
    assert call(fresh, "status")[0]["drift"] == 0
    check_current(fresh)
