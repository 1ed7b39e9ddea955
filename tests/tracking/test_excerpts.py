"""A process that only appends gets by with the stored rows near its batch, or else loads all."""

import pytest

from duckrough.tracking.reduct import storing, write
from tests.support import call, column
from tests.tracking.checks import check_current, forget

ALL_ROWS, PICKED = {"objects", "counts"}, {"picked_objects", "picked_counts"}


def track(con, **options):
    """`a` alone tells the classes apart. An object has up to five neighbours on it."""
    con.execute(
        "CREATE TABLE t AS SELECT range AS id, range // 100 + range % 100 / 200 AS a, "
        "range % 7 / 7 AS b, 'k' || range % 2 AS kind, 'c' || range // 100 AS status "
        "FROM range(400)"
    )
    call(con, "track", **{"key": "id", "scale": "none", "delta": 0.011} | options)
    forget(con)


def append(con, fed, *rows):
    """The number of rows that SQL sent of each part."""
    fed.clear()
    con.execute(f"INSERT INTO t VALUES {', '.join(rows)}")
    return {part: sum(len(chunk) for own, chunk in fed if own == part) for part, _ in fed}


def reduct(con):
    return column(call(con, "current"), "attribute")


@pytest.mark.parametrize("measure", ["entropy", "dependency"])
def test_only_the_near_objects_are_read_whole(fresh, fed, measure):
    track(fresh, measure=measure)
    sent = append(fresh, fed, "(400, 1.25, 0, 'k0', 'c1')", "(401, 9, 0, 'new', 'c9')")
    assert sent == {"new": 2, "picked_objects": 5, "picked_counts": 5}
    assert reduct(fresh) == ["a"]
    check_current(fresh)


def test_categories_pick_too(fresh, fed):
    track(fresh, keep=["kind"])
    sent = append(fresh, fed, "(400, 1.25, 0, 'k1', 'c1')", "(401, 2.25, 0, NULL, 'c2')")
    assert sent == {"new": 2, "picked_objects": 2, "picked_counts": 2}
    check_current(fresh)


def test_a_batch_without_objects_picks_nothing(fresh, fed):
    track(fresh)
    assert append(fresh, fed, "(400, 1.25, 0, 'k0', NULL)") == {"new": 1}
    check_current(fresh)


def test_a_reduct_that_has_to_grow_gets_all_rows(fresh, fed):
    track(fresh)
    sent = append(fresh, fed, "(400, 1.25, 5, 'k0', 'c3')")
    assert sent.keys() == {"new", *PICKED, *ALL_ROWS}
    assert reduct(fresh) == ["a", "b"]
    check_current(fresh)


def test_increments_are_added_up_over_all_rows(fresh, fed, monkeypatch):
    monkeypatch.setattr(storing, "_FEWEST_INCREMENTS", 0)
    track(fresh)
    loads = []
    for turn in range(7):
        forget(fresh)
        rows = (f"({400 + 20 * turn + at}, {at / 40}, 0, 'k0', 'c0')" for at in range(8))
        more = (
            f"({410 + 20 * turn + at}, {turn % 3 + 1 + at / 40}, 0, 'k0', 'c{turn % 3 + 1}')"
            for at in range(4)
        )
        loads.append("objects" in append(fresh, fed, *rows, *more))
    assert not loads[0] and any(loads)
    check_current(fresh)


def test_a_batch_that_is_near_most_rows_gets_them_all(fresh, fed):
    track(fresh, delta=0.4)
    sent = append(fresh, fed, "(400, 1.25, 0, 'k0', 'c1')", "(401, 2.25, 0, 'k0', 'c2')")
    assert sent.keys() == {"new", *ALL_ROWS}
    check_current(fresh)


def test_a_process_that_goes_on_writing_loads_all_rows_once(fresh, fed, monkeypatch):
    monkeypatch.setattr(write, "_MOST_EXCERPTS", 2)
    track(fresh)
    parts = [set(append(fresh, fed, f"({400 + at}, 1.25, 0, 'k0', 'c1')")) for at in range(4)]
    assert parts == [*[{"new", *PICKED}] * 2, {"new", *ALL_ROWS}, {"new"}]
    check_current(fresh)


@pytest.mark.parametrize("number", [7, 400])
def test_a_row_number_that_repeats_a_far_one_is_noticed(fresh, fed, number):
    fresh.execute(
        "CREATE TABLE t AS SELECT range AS line, range // 2 / 200 AS a, 'c' || (a > 0.5) AS status "
        "FROM range(400)"
    )
    call(fresh, "track", delta=0.001)
    forget(fresh)
    assert ("table" in append(fresh, fed, f"({number}, 0.9, 'ctrue')")) == (number == 7)
    check_current(fresh)


def test_a_word_with_a_tab_is_read_with_all_stored_words(fresh, fed):
    track(fresh)
    assert append(fresh, fed, "(400, 1.25, 0, E'k0\\t', 'c1')").keys() == {"new", *ALL_ROWS}
    assert call(fresh, "refresh")[0]["note"] == "Nothing has changed."


def test_a_class_leaves_the_summary_with_its_last_object(fresh):
    track(fresh)
    named = "SELECT contains(summary, '\"c3\"') FROM __rough.heads"
    assert fresh.sql(named).fetchall() == [(True,)]
    fresh.execute("DELETE FROM t WHERE status = 'c3'")
    assert fresh.sql(named).fetchall() == [(False,)]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM __rough.objects WHERE object = 1",
        "INSERT INTO __rough.objects FROM __rough.objects LIMIT 1",
        "UPDATE __rough.objects SET digest = 0 WHERE object = 1",
        "UPDATE __rough.objects SET numbers = [] WHERE object = 1",
        "DELETE FROM __rough.counts",
    ],
)
def test_an_append_builds_a_state_anew_that_has_lost_rows(fresh, fed, damage):
    track(fresh)
    fresh.execute(damage)
    assert "table" in append(fresh, fed, "(400, 1.25, 0, 'k0', 'c1')")
    check_current(fresh)
