from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.drift_streams import CHANGE, FAILING, NIGHT, QUIET, WINDOW, shipments, upserted
from duckrough.drift.monitor import Monitor
from duckrough.drift.review import review, start
from duckrough.drift.window import Window
from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.predict.stored.codec import packed, unpacked
from duckrough.runtime.workers import Workers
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


class Night(NamedTuple):
    monitor: Monitor
    action: str
    note: str
    added: list
    removed: list

    @property
    def is_drifted(self):
        return self.action == "drifted"


def follow(tables, **options):
    """The reviews of all tables but the first. The monitor is stored in between."""
    arguments = Options(**options), WORKERS
    monitor, nights = start(source_of(tables[0]), *arguments).monitor, []
    for table in tables[1:]:
        found = review(Monitor.from_bytes(monitor.to_bytes()), source_of(table), *arguments)
        old, monitor = set(monitor.attributes), found.monitor
        new = set(monitor.attributes)
        assert found.action != "folded" or old == new
        assert len(monitor.scores) == len(monitor.attributes) + 1
        nights.append(
            Night(monitor, found.action, found.note, sorted(new - old), sorted(old - new))
        )
    return nights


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
    assert reviews[-1].monitor.attributes == ["c"]
    assert len(alerts(reviews)) == 1


@pytest.mark.parametrize("is_number", [False, True])
def test_the_answer_ends_empty_if_nothing_predicts(is_number):
    reviews = follow(windows(rows(600, "ab", 0, is_number), rows(600, "", 1, is_number)))
    assert alerts(reviews)[0] <= 3
    assert reviews[-1].monitor.attributes == []
    assert len(alerts(reviews)) == 1 and "no column predicts" in reviews[-1].note


def test_the_note_has_the_columns_and_the_score():
    (found,) = follow([rows(600), rows(600, "ac", 1)])
    assert "'c' has begun to predict" in found.note and "'b' acts differently" in found.note
    assert found.note.endswith(f"scores {found.monitor.scores[-1]:.3f}; added 'c'; removed 'b'.")


@pytest.mark.parametrize("name", FAILING)
def test_a_failure_is_told_soon_and_once(name):
    nights = follow(windows(FAILING[name](CHANGE + 6 * NIGHT, 0), size=WINDOW, step=NIGHT))
    (told,) = alerts(nights)
    assert 1 <= told - (CHANGE - WINDOW) // NIGHT <= 3
    verdict = nights[told - 1].note.split("The answer")[0]
    causes = [word for word in name.split() if word in ("a", "b", "c")]
    assert not causes or any(f"'{cause}'" in verdict for cause in causes)


@pytest.mark.parametrize("name", QUIET)
def test_a_quiet_stream_gives_no_alert(name):
    nights = follow(windows(QUIET[name](8000, 0), size=WINDOW, step=2 * NIGHT))
    assert alerts(nights) == []
    assert all({"a", "b"} <= set(night.monitor.attributes) for night in nights)
    assert not any(night.added or night.removed for night in nights)


def test_a_second_change_is_told_while_the_first_is_passing():
    later = rows(400, "c", 2)
    broken = changed(later, c=pa.nulls(400, pa.float64()))
    nights = follow(windows(rows(1000), rows(600, "c", 1), broken, size=1000, step=200))
    assert alerts(nights) == [1, 4]


@pytest.mark.parametrize(("region", "width"), [(7, 2), (20, 2), (None, 199)])
def test_a_change_in_one_small_category_or_the_last_column_is_told_once(region, width):
    size = 4000 if region else 1200
    table = shipments(2 * size, 0, size, region, width)
    nights = follow(windows(table, size=size, step=size // 4)[:4], max_attributes=3)
    (told,) = alerts(nights)
    assert told <= 2 and f"'{'region' if region else 'last'}' has begun" in nights[told - 1].note


def test_a_change_in_the_rarest_of_many_classes_is_told():
    def table(seed, cause):
        own = rows(3000, "a", seed, True)
        labels = np.char.add("c", (3 * cells(own, "target")).clip(-7, 7).round().astype(str))
        return changed(own, target=np.where(cells(own, cause) > 2, "rare", labels))

    (night,) = follow([table(0, "b"), table(1, "c")])
    assert "'c' has begun to predict" in night.note


def test_new_causes_that_act_only_together_are_told_while_the_old_ones_hold():
    later = rows(1500, seed=1, is_number=True)
    both = np.sign(cells(later, "c") * cells(later, "d")) / 2
    (night,) = follow(
        [rows(1500, is_number=True), changed(later, target=cells(later, "target") + both)]
    )
    assert "'c' has begun to predict; 'd' has begun to predict." in night.note


@pytest.mark.parametrize("causes", ["d", ""])
def test_a_change_in_the_night_after_an_alert_is_told(causes):
    parts = rows(1500), rows(300, "c", 1), rows(900, causes, 2)
    assert alerts(follow(windows(*parts, size=1500, step=300))) == [1, 2]


def test_a_change_that_begins_late_in_a_night_is_told_once():
    nights = follow(windows(rows(2350), rows(1650, "ac", 1), size=2000, step=500))
    assert len(alerts(nights)) == 1


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_column_that_turns_null_is_told_once_until_its_rows_have_passed(share):
    later = rows(1500, seed=1)
    is_lost = np.random.default_rng(0).random(1500) < share
    later = changed(later, a=pa.array(cells(later, "a"), mask=is_lost))
    assert len(alerts(follow(windows(rows(1060), later, size=1000, step=100)))) == 1


def test_a_change_in_place_over_many_nights_is_told_once():
    table, later = rows(1200), rows(1200, "c")
    cuts = range(0, 1201, 200)
    nights = follow([pa.concat_tables([later.slice(0, cut), table.slice(cut)]) for cut in cuts])
    assert len(alerts(nights)) == 1


@pytest.mark.parametrize("has_key", [False, True])
def test_ordinary_upserts_give_no_alert(has_key):
    nights = follow(list(upserted(8, 0, has_key)))
    assert alerts(nights) == []
    assert np.bincount(nights[-1].monitor.seen.reviews).tolist() == [WINDOW, *[10] * 8]


def test_a_number_that_gets_noisier_is_told_but_another_unit_is_not():
    before, after = rows(600, is_number=True), rows(600, "ab", 1, True)
    noisy = changed(after, target=cells(after, "target") + cells(after, "e")[::-1])
    assert alerts(follow([before, noisy])) == [1]
    assert alerts(follow([before, changed(after, target=cells(after, "target") * 60)])) == []


def test_a_new_class_is_told_although_its_cause_has_new_values():
    table = rows(600, seed=1)
    is_new = np.arange(600) % 10 == 0
    target = np.where(is_new, "new", cells(table, "target"))
    (night,) = follow([rows(600), changed(table, e=cells(table, "e") + 9 * is_new, target=target)])
    assert night.is_drifted and "e" in night.added


def test_a_column_keeps_its_role():
    codes = [changed(rows(300, seed=seed), code=np.arange(300) % 7) for seed in range(2)]
    (night,) = follow([codes[0], changed(codes[1], code=np.arange(300))])
    assert night.monitor.roles["code"][1] == "numeric"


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
    assert again.monitor.to_bytes() == told.monitor.to_bytes()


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
        assert follow(tables)[-1].monitor.attributes == ["c"]


def test_the_cause_of_a_passing_fault_leaves_with_its_rows():
    reviews = follow(windows(rows(600), rows(180, "c", 1), rows(600, "ab", 2)))
    assert "c" in reviews[2].monitor.attributes
    assert sorted(reviews[-1].monitor.attributes) == ["a", "b"]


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
        (False, ["a"], []),
        (True, [], ["b"]),
    ]


def test_names_may_change_their_case():
    table, arguments = rows(300), (Options(), WORKERS)
    upper = rows(330).rename_columns([name.upper() for name in table.column_names])
    found = review(start(source_of(table), *arguments).monitor, source_of(upper), *arguments)
    assert (found.action, found.monitor.decision) == ("folded", "TARGET")
    assert sorted(found.monitor.attributes) == ["A", "B"]


def test_options_hold_through_a_change():
    tables = windows(rows(600), rows(600, "cd", 1), step=200)
    reviews = follow(tables, keep=("e",), max_attributes=3)
    assert all("e" in item.monitor.attributes for item in reviews)
    assert {len(item.monitor.attributes) for item in reviews} == {3}
    assert sorted(reviews[-1].monitor.attributes) == ["c", "d", "e"]
    last = follow(tables, delta=0.2)[-1].monitor
    assert sorted(last.attributes) == ["c", "d"]


def test_a_young_answer_improves_without_an_alert():
    table = rows(2000, "aaaaaaaab", is_number=True)
    table = changed(table, target=cells(table, "target") + 5 * cells(table, "e")[::-1])
    reviews = follow([table.slice(0, size) for size in (50, 100, 400, 2000)])
    assert alerts(reviews) == []
    assert any(item.action == "rebuilt" and item.added == ["b"] for item in reviews)


def test_what_is_remembered_is_bounded_and_checked():
    table = rows(4000)
    monitor = start(source_of(table), Options(sample=500), WORKERS).monitor
    assert (monitor.objects, monitor.reference.size) == (4000, 500)
    stored = monitor.to_bytes()
    assert b"north" not in stored
    for value in cells(table, "a"):
        assert value.tobytes() not in stored and str(value).encode() not in stored
    assert Monitor.from_bytes(stored).to_bytes() == stored
    for damaged in (b"", stored[:-9], packed(unpacked(stored) | {"format": 5})):
        with pytest.raises(RoughError, match="rough_rebuild"):
            Monitor.from_bytes(damaged)


@pytest.mark.parametrize("is_first", [False, True])
def test_a_column_that_names_groups_in_only_one_period_keeps_its_role(is_first):
    alone = rows(800).rename_columns(["customer", *"bcde", "site", "target"])
    members = alone.take(np.repeat(np.arange(200), 4)).drop_columns([*"cde", "site"])
    grouped = changed(alone, **{name: cells(members, name) for name in members.column_names})

    def window(table, roles):
        return Window.of(source_of(table), Options(), WORKERS, roles, "the source")

    assert "customer" in window(alone, {}).fit.names
    assert "customer" not in window(grouped, {}).fit.names
    earlier = window(grouped if is_first else alone, {})
    later = window(alone if is_first else grouped, earlier.roles)
    assert later.fit.names == earlier.fit.names
    assert later.table.blocks.held_out == "whole groups, by customer"
    assert alerts(follow([grouped, alone] if is_first else [alone, grouped])) == []


def test_the_first_answer_is_no_alert():
    table = rows(400)
    one_class = table.filter(pa.array(np.array(table["target"]) == "y"))
    *waiting, first = follow(
        [table.slice(0, 0), table.slice(0, 1), table.slice(0, 30), one_class, table]
    )
    assert [(item.action, item.monitor.attributes) for item in waiting] == [("folded", [])] * 3
    assert "too few rows" in waiting[0].note
    assert (first.action, first.added) == ("rebuilt", ["a", "b"])
    assert (first.monitor.objects, first.monitor.decision) == (400, "target")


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
