import numpy as np
import pyarrow as pa
import pytest

from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.drift.watching import Watch, review, start
from duckrough.table.columns import Column
from duckrough.table.source import Source
from tests.drifting import cells, changed, rows, with_rare_class

TYPES = {"double": "DOUBLE", "int64": "BIGINT", "string": "VARCHAR", "bool": "BOOLEAN"}
WORKERS = Workers()


def source_of(table):
    return Source(
        [
            Column(item.name, TYPES[str(item.type)], table[item.name].combine_chunks())
            for item in table.schema
        ]
    )


def follow(tables, **options):
    """The reviews of all tables but the first. The watch is stored in between."""
    arguments = Options(**options), "delta" in options, WORKERS
    watch, reviews = start(source_of(tables[0]), *arguments), []
    for table in tables[1:]:
        reviews.append(review(Watch.from_bytes(watch.to_bytes()), source_of(table), *arguments))
        if not (reviews[-1].is_drifted or reviews[-1].is_first):
            assert reviews[-1].watch.attributes == watch.attributes
        before, watch = set(watch.attributes), reviews[-1].watch
        assert set(watch.attributes) == before - set(reviews[-1].removed) | set(reviews[-1].added)
        assert len(watch.scores) == len(watch.attributes) + 1
    return reviews


def windows(*parts, size=600, step=60):
    stream = pa.concat_tables(parts)
    return [stream.slice(first, size) for first in range(0, len(stream) - size + 1, step)]


def alerts(reviews):
    return [night for night, found in enumerate(reviews, 1) if found.is_drifted]


@pytest.mark.parametrize("is_number", [False, True])
def test_another_cause_is_told_and_the_old_ones_leave(is_number):
    reviews = follow(windows(rows(780, "ab", 0, is_number), rows(600, "c", 1, is_number)))
    assert alerts(reviews)[0] > 3
    assert any("c" in found.added and "'c'" in found.note for found in reviews[3:6])
    assert reviews[-1].watch.attributes == ["c"]
    assert len(alerts(reviews)) <= 3


@pytest.mark.parametrize("is_number", [False, True])
def test_the_answer_ends_empty_if_nothing_predicts(is_number):
    reviews = follow(windows(rows(600, "ab", 0, is_number), rows(600, "", 1, is_number)))
    assert alerts(reviews)[0] <= 3
    assert reviews[-1].watch.attributes == []
    assert reviews[alerts(reviews)[-1] - 1].note.endswith("no column predicts now.")


def test_the_note_has_the_columns_and_the_scores():
    first = start(source_of(rows(600)), Options(), False, WORKERS)
    (found,) = follow([rows(600), rows(600, "ac", 1)])
    assert found.note.startswith("What predicts has changed: added 'c'; removed 'b'; ")
    assert f"from {first.scores[-1]:.3f} to 0." in found.note
    assert found.note.endswith(f"scores {found.watch.scores[-1]:.3f}.")


@pytest.mark.parametrize("before", ["", "a"])
def test_one_more_cause_is_told(before):
    reviews = follow(windows(rows(1000, before), rows(300, before + "bb", 1), size=1000, step=100))
    assert [name for found in reviews for name in found.added] == ["b"]


def coarse(table):
    """So that each row has many equals."""
    return changed(table, **{name: cells(table, name) > 0 for name in "abcde"})


@pytest.mark.parametrize(
    ("table", "step"),
    [(rows(1800, "aabcd"), 60), (rows(1080, "ab", 0, True), 12), (coarse(rows(1800)), 60)],
)
def test_no_alert_on_noise(table, step):
    assert alerts(follow(windows(table, step=step))) == []


def test_the_same_rows_again_change_nothing():
    first, second = windows(rows(600), rows(180, "c", 1), step=180)
    told, again = follow([first, second, second.take(np.arange(600)[::-1])])
    assert (told.is_drifted, again.is_drifted) == (True, False)
    assert again.watch.to_bytes() == told.watch.to_bytes()


def moves():
    table = rows(2400, seed=1)
    yield changed(table, a=cells(table, "a") + 1.5)
    yield changed(table, a=np.exp(cells(table, "a")), c=cells(table, "c") * 100)
    yield table.filter(pa.array(np.abs(cells(table, "a") + cells(table, "b")) < 0.7))
    yield with_rare_class(table)


@pytest.mark.parametrize("later", list(moves()))
def test_no_alert_when_only_a_distribution_moves(later):
    assert alerts(follow(windows(rows(800), later.slice(0, 800), size=800, step=160))) == []


def test_no_alert_when_a_copy_takes_over():
    table = rows(1200)
    noisy = cells(table, "a") + cells(table, "e")[::-1] / 10
    before, after = changed(table, c=noisy), changed(table, a=noisy, c=cells(table, "a"))
    assert alerts(follow(windows(before.slice(0, 600), after.slice(600), step=150))) == []


def test_a_column_that_fails_gives_way_to_its_copy():
    before, after = rows(600), rows(600, seed=1)
    before = changed(before, c=cells(before, "a"))
    after = changed(after, c=cells(after, "a"), a=cells(after, "e")[::-1].copy())
    (found,) = follow([before, after])
    assert (found.is_drifted, found.added, found.removed) == (True, ["c"], ["a"])


def test_dead_columns_leave_however_the_rows_change():
    table, later = rows(600), rows(600, "c")
    updates = [
        pa.concat_tables([later.slice(0, cut), table.slice(cut)]) for cut in range(0, 601, 100)
    ]
    equals = windows(coarse(table), coarse(rows(600, "c", 1)), step=100)
    # A column that is added makes all rows look new.
    widened = windows(table, rows(600, "c", 1), step=100)
    widened[3:] = [changed(item, f=cells(item, "e") ** 2) for item in widened[3:]]
    for tables in (updates, equals, widened):
        assert follow(tables)[-1].watch.attributes == ["c"]


def test_the_cause_of_a_passing_fault_leaves_with_its_rows():
    reviews = follow(windows(rows(600), rows(180, "c", 1), rows(600, "ab", 2)))
    assert "c" in reviews[2].watch.attributes
    assert sorted(reviews[-1].watch.attributes) == ["a", "b"]


def test_corrected_decisions_are_not_taken_for_new_rows():
    table = rows(2000)
    flipped = np.where(cells(table, "target") == "y", "n", "y")
    corrected = changed(table, target=np.append(flipped[:45], cells(table, "target")[45:]))
    assert alerts(follow([table, corrected])) == []


def test_columns_may_come_go_and_change_their_type():
    table = rows(500)
    text = changed(table.drop_columns("e"), a=cells(table, "a").astype(str))
    tables = [table, text, table.drop_columns("a"), table, changed(table, b=np.zeros(500))]
    assert [(item.is_drifted, item.added, item.removed) for item in follow(tables)] == [
        (False, [], []),
        (True, [], ["a"]),
        (True, ["a"], []),
        (True, [], ["b"]),
    ]


def test_names_may_change_their_case():
    table, arguments = rows(300), (Options(), False, WORKERS)
    upper = rows(330).rename_columns([name.upper() for name in table.column_names])
    found = review(start(source_of(table), *arguments), source_of(upper), *arguments)
    assert (found.is_drifted, found.is_first, found.watch.decision) == (False, False, "TARGET")
    assert sorted(found.watch.attributes) == ["A", "B"]


def test_options_hold_through_a_change():
    tables = windows(rows(600), rows(600, "cd", 1), step=200)
    reviews = follow(tables, keep=("e",), max_attributes=3)
    assert all("e" in item.watch.attributes for item in reviews)
    assert {len(item.watch.attributes) for item in reviews} == {3}
    assert sorted(reviews[-1].watch.attributes) == ["c", "d", "e"]
    last = follow(tables, delta=0.2)[-1].watch
    assert (sorted(last.attributes), last.delta) == (["c", "d"], 0.2)


def test_a_young_answer_improves_without_an_alert():
    table = rows(2000, "aaaaaaaab", is_number=True)
    table = changed(table, target=cells(table, "target") + 5 * cells(table, "e")[::-1])
    reviews = follow([table.slice(0, size) for size in (50, 100, 400, 2000)])
    assert alerts(reviews) == []
    assert any(item.is_first and item.added == ["b"] for item in reviews)


def test_what_is_remembered_is_bounded_and_checked():
    watch = start(source_of(rows(40_000)), Options(sample=500), False, WORKERS)
    assert (watch.objects, watch.reference.size) == (40_000, 500)
    stored = watch.to_bytes()
    assert Watch.from_bytes(stored).to_bytes() == stored
    for damaged in (b"", stored[:-9], stored.replace(b'"format": 1', b'"format": 2')):
        with pytest.raises(RoughError, match="rough_rebuild"):
            Watch.from_bytes(damaged)


def test_the_first_answer_is_no_alert():
    table = rows(400)
    one_class = table.filter(pa.array(np.array(table["target"]) == "y"))
    *waiting, first = follow(
        [table.slice(0, 0), table.slice(0, 1), table.slice(0, 30), one_class, table]
    )
    assert [(item.is_first, item.is_drifted, item.watch.attributes) for item in waiting] == [
        (False, False, [])
    ] * 3
    assert "too few rows" in waiting[0].note
    assert (first.is_first, first.is_drifted, sorted(first.added)) == (True, False, ["a", "b"])
    assert (first.watch.objects, first.watch.decision) == (400, "target")


def test_rows_that_cannot_be_judged_are_an_error():
    with pytest.raises(RoughError, match="too few rows"):
        follow([rows(300), rows(20)])
    with pytest.raises(RoughError, match="lost its decision, 'target'"):
        follow([rows(300), rows(300).drop_columns("target")])
    with pytest.raises(RoughError, match="too few rows"):
        follow([rows(300), changed(rows(300), target=["y"] * 300)])
    with pytest.raises(RoughError, match="does not hold numbers"):
        follow([rows(300, is_number=True), rows(300)])
    with pytest.raises(RoughError, match="no such column"):
        follow([rows(0)], exclude=("f",))
