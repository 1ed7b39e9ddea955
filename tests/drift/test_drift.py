import numpy as np
import pyarrow as pa
import pytest

from benchmarks.drift_streams import shipments
from tests.drifting import cells, changed, rows, with_rare_class
from tests.support import call, create, data_path, needs_reference, refusal


def drift(con, baseline, table, **options):
    create(con, baseline, "earlier")
    create(con, table)
    return {row["attribute"]: row for row in call(con, "drift", baseline="earlier", **options)}


def changes(*arguments, **options):
    found = drift(*arguments, **options)
    named = {name: row["change"] for name, row in found.items() if row["change"]}
    assert {row["verdict"] is None for row in found.values()} == {not named}
    return named


def refused(con, baseline, table, **options):
    create(con, baseline, "earlier")
    create(con, table)
    return refusal(con, "drift", baseline="earlier", **options)


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize("options", [{}, {"delta": 0.15}, {"sample": 400, "scale": "rank"}])
def test_a_cause_that_is_replaced(con, is_number, options):
    found = drift(con, rows(800, "ab", 0, is_number), rows(800, "ac", 1, is_number), **options)
    assert [row["change"] for row in found.values()][2:] == [None] * 4
    lost, gained, kept = found["b"], found["c"], found["a"]
    assert (lost["change"], gained["change"], kept["decision"]) == ("lost", "gained", "target")
    assert lost["before"] > 0.2 > 0.03 > lost["after"]
    assert gained["after"] > 0.2 > 0.03 > gained["before"]
    assert lost["strength"] < -4 < kept["strength"] < 4 < gained["strength"]
    assert kept["score_before"] > 1.5 * kept["score_after"] > 0.1
    assert kept["score_strength"] < -4


def test_the_score_before_is_that_of_rough_select(con):
    found = drift(con, rows(700), rows(700, seed=1))
    assert found["a"]["score_before"] == pytest.approx(
        call(con, "select", "earlier")[-1]["score"], abs=1e-6
    )


def test_a_source_does_not_differ_from_itself_in_any_order(con):
    table = rows(300)
    other = table.take(np.arange(300)[::-1]).select(table.column_names[::-1])
    other = other.rename_columns([name.upper() for name in other.column_names])
    found = drift(con, other, table)
    assert sorted(found) == sorted(table.column_names[:-1])
    assert [row["strength"] for row in found.values()] == pytest.approx([0] * 6, abs=0.5)


@pytest.mark.parametrize("sizes", [(60, 60), (400, 400), (100, 4000), (4000, 100)])
def test_samples_of_one_table_do_not_differ(con, sizes):
    for seed in range(4):
        first, second = (rows(size, "aabcd", seed + size + side) for side, size in enumerate(sizes))
        assert changes(con, first, second) == {}


def test_everything_may_be_gained_or_lost(con):
    something, nothing = rows(500), rows(500, "", 1)
    assert changes(con, something, nothing) == {"a": "lost", "b": "lost"}
    assert changes(con, nothing, something) == {"a": "gained", "b": "gained"}
    assert changes(con, nothing, rows(500, "", 2)) == {}


def test_a_weak_cause_that_becomes_the_main_one_is_altered(con):
    found = changes(con, rows(1500, "aaaab"), rows(1500, "abbbb", 1))
    assert found == dict.fromkeys("ab", "altered")


def test_causes_that_act_only_together(con):
    table = rows(600, seed=1)
    table = changed(table, target=(cells(table, "c") > 0) ^ (cells(table, "d") > 0))
    assert changes(con, rows(600), table) == {
        "a": "lost",
        "b": "lost",
        "c": "gained",
        "d": "gained",
    }


def test_broken_labels_have_a_verdict_but_no_column_to_blame(con):
    table = rows(900, seed=1)
    is_y = cells(table, "target") == "y"
    for labels in (~is_y, is_y & (cells(table, "e")[::-1] > 0)):
        found = drift(con, rows(900), changed(table, target=np.where(labels, "y", "n")))
        assert all(row["verdict"] and not row["change"] for row in found.values())


def test_an_effect_that_reverses_is_altered(con):
    table = rows(600, seed=1)
    assert changes(con, rows(600), changed(table, a=-cells(table, "a"))) == {"a": "altered"}


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize("onset", [1000, 1500, 2000])
def test_a_change_that_begins_within_a_dated_source(con, is_number, onset):
    days = np.datetime64("2024-01-01") + np.arange(4000) // 10
    parts = rows(2000 + onset, "a", 0, is_number), rows(2000 - onset, "b", 1, is_number)
    table = changed(pa.concat_tables(parts), day=days)
    found = changes(con, table[:2000], table[2000:])
    assert found.get("b") == "gained" if onset < 2000 else found == {}


def test_a_substitute_that_takes_over_is_noted(con):
    before, after = rows(700), rows(700, seed=1)
    before = changed(before, c=2 * cells(before, "a"))
    after = changed(after, c=2 * cells(after, "a"), a=cells(after, "e")[::-1].copy())
    found = drift(con, before, after)
    assert found["a"]["note"] == "its substitute 'c' has taken its place"


def test_other_units_categories_and_classes_are_no_change(con):
    before, after = rows(700), rows(700, seed=1)
    before = changed(before, b=np.where(cells(before, "b") > 0, "high", "low"))
    after = changed(
        after,
        a=1e6 + 30 * cells(after, "a"),
        b=np.where(cells(after, "b") > 0, "H", "L"),
        target=cells(after, "target") == "y",
    )
    assert changes(con, before, after) == {}


def test_a_stray_word_among_numbers_is_a_missing_value(con):
    before, after = (rows(900, seed=seed) for seed in range(2))
    before, ratings = changed(before, a=cells(before, "a").round()), cells(after, "a").round()
    for count, found in ((1, {}), (500, {"a": "altered"})):
        text = np.where(np.arange(900) < count, "Unknown", ratings.astype(int).astype(str))
        assert changes(con, before, changed(after, a=text)) == found


def test_a_row_with_a_weight_stands_for_so_many(con):
    def counted(causes, seed):
        table = rows(3000, causes, seed)
        table = changed(table, **{name: cells(table, name) > 0 for name in "abc"})
        names = ["a", "b", "c", "target"]
        return table.group_by(names, use_threads=False).aggregate([([], "count_all")])

    options = {"decision": "target", "weight": "count_all"}
    assert changes(con, counted("ab", 0), counted("ab", 1), **options) == {}
    found = changes(con, counted("ab", 0), counted("ac", 1), **options)
    assert found == {"b": "lost", "c": "gained"}


@pytest.mark.parametrize("order", ["x0", "region"])
def test_a_small_category_that_breaks_has_a_verdict_in_any_order(con, order):
    before, after = (
        shipments(5000, seed, 5000 * (1 - seed), 13).sort_by(order) for seed in range(2)
    )
    assert changes(con, before, after) == {"region": "gained"}


def test_a_class_that_gets_rare_is_no_change(con):
    assert changes(con, rows(2000), with_rare_class(rows(4000, seed=1), 0.03)) == {}


def test_a_new_class_shows_its_cause(con):
    table = rows(900, seed=1)
    table = changed(table, target=np.where(cells(table, "e") > 1, "new", cells(table, "target")))
    assert changes(con, rows(900), table) == {"e": "gained"}


def test_a_column_that_is_constant_on_one_side(con):
    stuck = changed(rows(600, seed=1), a=np.ones(600))
    found = drift(con, rows(600), stuck)["a"]
    assert (found["change"], found["after"]) == ("altered", pytest.approx(0))
    assert "'a' is stuck" in found["verdict"]
    assert "left out of the baseline (constant)" in drift(con, stuck, rows(600))["a"]["note"]


def test_columns_that_one_side_lacks_are_named(con):
    before, after = changed(rows(200), old=np.arange(200) % 7), rows(200).drop_columns("e")
    after = changed(after, new=np.arange(200) % 3, id=np.arange(200))
    message = refused(con, before, after)
    assert "the baseline lacks 'new', and the source lacks 'old', 'e'; " in message
    assert len(drift(con, before, after, exclude=["old", "new", "e"])) == 5
    assert "the source lacks 'e'" in refused(con, before, after, attributes=["a", "e"])
    assert "no such column" in refused(con, before, after, exclude=["f"])
    assert "the baseline lacks the decision" in refused(con, before, after, decision="new")
    assert "the source lacks the decision" in refused(con, before, after, decision="old")


@pytest.mark.parametrize(
    "few", [rows(0), rows(49), changed(rows(300), target=["y"] * 291 + ["n"] * 9)]
)
def test_too_few_rows_are_an_error(con, few):
    assert "the baseline has too few rows to judge" in refused(con, few, rows(300))
    assert "the source has too few rows to judge" in refused(con, rows(300), few)


def test_the_baseline_is_required(con):
    create(con, rows(100))
    assert "baseline :=" in refusal(con, "drift")


def test_a_decision_is_of_one_kind_on_both_sides(con):
    before, after = rows(400, "ab", 0, True), rows(400, "ab", 1, True)
    found = drift(con, before, changed(after, target=cells(after, "target").round()))
    assert found["a"]["score_after"] == pytest.approx(found["a"]["score_before"], abs=0.1)


def test_sources_of_which_only_a_pool_is_read(con):
    before, after = (rows(110_000, causes).select(["a", "b", "target"]) for causes in "ab")
    assert changes(con, before, after, sample=500) == {"a": "lost", "b": "gained"}
    swapped = before.rename_columns(["a", "b", "x"]).select(["x", "a", "b"])
    assert "name it in decision :=" in refused(con, swapped, after.rename_columns(["a", "b", "x"]))


@needs_reference
@pytest.mark.parametrize("name", ["business/attrition", "numeric/concrete"])
def test_halves_of_real_tables(con, name):
    table = con.read_parquet(data_path(name)).to_arrow_table()
    order = np.random.default_rng(0).permutation(len(table))
    halves = table.take(order[::2]), table.take(order[1::2])
    assert changes(con, *halves, decision=table.column_names[-1]) == {}


def test_a_column_that_names_groups_only_in_the_later_rows_has_not_turned_null(con):
    random = np.random.default_rng(0)
    sites, years = np.divmod(np.arange(80 * 60), 60)
    sales = 3 * random.normal(size=80)[sites] + years / 20 + random.normal(size=len(sites))
    names = {"site": [f"s{own}" for own in sites], "region": [f"r{own * 7 % 5}" for own in sites]}
    table = pa.table({**names, "year": years, "sales": sales})
    is_later = random.random(len(sites)) < 0.3
    assert changes(con, table.filter(~is_later), table.filter(is_later), decision="sales") == {}
    uses = [call(con, "columns", own, decision="sales")[0]["use"] for own in ("earlier", "t")]
    assert uses == ["attribute", "groups"]
