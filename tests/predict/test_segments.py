import numpy as np
import pytest

from duckrough import plot
from duckrough.cli import main
from duckrough.table import pool
from tests.support import call, column, create, refusal

ROWS = 6000


def bookings(con, name="t", seed=0, raised=None, monthly=0.3, amount=False, rows=ROWS):
    """Failures are 5%, but 35% where `raised` holds."""
    random = np.random.default_rng(seed)
    cells = {
        "agent_id": random.integers(0, 30, rows),
        "nights": random.integers(1, 15, rows),
        "price": random.gamma(3, 40, rows).round(2),
        "country": random.choice(list("ABCDE"), rows),
        "contract": np.where(random.random(rows) < monthly, "monthly", "yearly"),
        "day": np.datetime64("2025-01-01") + random.integers(0, 300, rows),
    }
    inside = raised(cells) if raised else np.zeros(rows, bool)
    target = (
        random.lognormal(size=rows) * np.where(inside, 3, 1)
        if amount
        else np.where(random.random(rows) < np.where(inside, 0.35, 0.05), "failed", "ok")
    )
    create(con, cells | {"target": target}, name)


def one_agent(cells):
    return cells["agent_id"] == 7


def long_in_b(cells):
    return (cells["country"] == "B") & (cells["nights"] > 11)


def conditions(con, **options):
    return column(call(con, "segments", **options), "condition")


@pytest.mark.parametrize("amount", [False, True])
@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (one_agent, "agent_id = 7"),
        (long_in_b, "nights >= 12 AND country = 'B'"),
        (lambda cells: (cells["day"].astype(int) + 3) % 7 == 6, "isodow(day) >= 7"),
    ],
)
def test_an_incident_is_told_once_with_or_without_a_baseline(con, raised, expected, amount):
    bookings(con, raised=raised, amount=amount)
    bookings(con, "earlier", seed=1, amount=amount)
    (alone,), (changed, rest) = conditions(con), conditions(con, baseline="earlier")
    for found in (alone, changed):
        assert not con.sql(f"FROM t WHERE ({found}) <> ({expected})").fetchall()
    assert rest == "true"


def test_figures_are_those_of_the_condition_and_allow_for_the_segments_above(con):
    bookings(con, raised=lambda cells: one_agent(cells) | long_in_b(cells))
    first, second = rows = call(con, "segments")
    rate = "avg((target = 'failed')::INTEGER)"
    for row in rows:
        counted = con.sql(f"SELECT count(*), {rate} FROM t WHERE {row['condition']}").fetchall()
        assert counted == [(row["objects"], pytest.approx(row["value"]))]
        assert row["excess"] == pytest.approx(row["objects"] * (row["value"] - row["expected"]))
        assert (row["strength"] > 8, row["metric"]) == (True, "share of failed in target")
    assert [(pytest.approx(first["expected"]),)] == con.sql(f"SELECT {rate} FROM t").fetchall()
    by_cell = f"SELECT *, {rate} OVER (PARTITION BY {first['condition']}) AS usual FROM t"
    query = f"SELECT avg(usual) FROM ({by_cell}) WHERE {second['condition']}"
    assert con.sql(query).fetchall() == [(pytest.approx(second["expected"]),)]


@pytest.mark.parametrize("baseline", [None, "earlier"])
def test_rows_beyond_the_pool_are_counted(con, monkeypatch, baseline):
    bookings(con, raised=one_agent, rows=12_000)
    bookings(con, "earlier", seed=1, rows=12_000)
    whole = call(con, "segments", baseline=baseline)
    monkeypatch.setattr(pool, "capacity", lambda *_: 5000)
    monkeypatch.setattr("duckrough.database.bridge.pools.capacity", lambda *_: 3000)
    pooled = call(con, "segments", baseline=baseline)
    assert pooled[0]["strength"] < 0.9 * whole[0]["strength"]
    for found, expected in zip(pooled, whole, strict=True):
        assert found | {"strength": 0} == pytest.approx(expected | {"strength": 0})


@pytest.mark.parametrize("amount", [False, True])
def test_noise_gives_no_rows(con, amount):
    bookings(con, "earlier", seed=99, amount=amount, rows=2000)
    for seed in range(8):
        bookings(con, seed=seed, amount=amount, rows=2000)
        assert conditions(con) == conditions(con, baseline="earlier") == []


def test_slow_series_that_agree_by_chance_give_no_rows(con):
    for seed in range(4):
        walks = np.random.default_rng(seed).normal(size=(5, 3000)).cumsum(axis=1)
        create(con, dict(zip(["a", "b", "c", "d", "target"], walks, strict=True)))
        assert conditions(con) == []


def test_one_customer_is_one_piece_of_evidence_about_a_region(con):
    random = np.random.default_rng(0)
    ids = random.permutation(np.append(np.arange(4000) % 400, np.full(80, 7)))
    failed = (random.random(len(ids)) < 0.05) | (ids == 7)
    create(con, {"customer_id": ids, "region": ids % 10, "x": random.random(len(ids)), "y": failed})
    assert conditions(con) == ["customer_id = 7"]
    assert conditions(con, groups="customer_id") == []
    assert conditions(con, exclude=["customer_id"], independent=True) != []


@pytest.mark.parametrize("decision", ["level", "level > 0", "level > 1.3"])
def test_the_customers_that_happen_to_be_high_are_no_segment(con, decision):
    random, ids = np.random.default_rng(0), np.arange(3600) % 300
    columns = {"customer_id": ids, "x": random.random(3600), "level": random.normal(size=300)[ids]}
    create(con, columns, "plain")
    con.execute(f"CREATE TABLE t AS SELECT customer_id, x, {decision} AS y FROM plain")
    assert conditions(con) == []


def test_a_few_customers_who_fail_far_more_are_one_segment(con):
    random, ids = np.random.default_rng(0), np.arange(6000) % 300
    failed = random.random(6000) < np.where(ids < 4, 0.9, 0.05)
    create(con, {"customer_id": ids, "x": random.random(6000), "y": failed})
    assert conditions(con) == ["customer_id IN (0, 1, 2, 3)"]


@pytest.mark.parametrize("cause", ["mix_effect", "rate_effect"])
def test_a_change_is_put_down_to_its_cause_and_the_effects_add_up(con, cause):
    def monthly(cells):
        return cells["contract"] == "monthly"

    is_mix = cause == "mix_effect"
    bookings(con, "earlier", seed=1, raised=monthly if is_mix else None, monthly=0.2)
    bookings(con, raised=monthly, monthly=0.4 if is_mix else 0.2)
    rows = call(con, "segments", baseline="earlier")
    assert column(rows, "condition") == ["contract = 'monthly'", "true"]
    rate = "(SELECT avg((target = 'failed')::INTEGER) FROM {})"
    ((change,),) = con.sql(f"SELECT {rate.format('t')} - {rate.format('earlier')}").fetchall()
    assert sum(column(rows, "mix_effect") + column(rows, "rate_effect")) == pytest.approx(change)
    assert sum(column(rows, cause)) == pytest.approx(change, rel=0.2)
    assert sum(column(rows, "share")) == pytest.approx(1)


@pytest.mark.parametrize("unit", [1e-20, 1e200])
def test_the_strength_of_a_change_does_not_depend_on_the_unit(con, unit):
    x, noise = np.random.default_rng(0).random((2, 2, 500))

    def strengths(unit):
        create(con, {"x": x[0], "target": noise[0] * unit}, "earlier")
        create(con, {"x": x[1], "target": (noise[1] + 0.3) * unit}, "t")
        return column(call(con, "segments", baseline="earlier"), "strength")

    (usual,) = strengths(1)
    assert strengths(unit) == pytest.approx([usual])


def test_a_category_that_is_new_or_gone_is_a_change_of_mix(con):
    bookings(con, raised=one_agent)
    bookings(con, "earlier", seed=1)
    con.execute("DELETE FROM earlier WHERE agent_id = 7")
    new, gone = (
        call(con, "segments", baseline="earlier")[0],
        call(con, "segments", "earlier", baseline="t")[0],
    )
    assert new["condition"] == gone["condition"] == "agent_id = 7"
    assert (new["expected"], gone["value"], gone["objects"]) == (None, None, 0)
    assert new["mix_effect"] == pytest.approx(-gone["mix_effect"])
    assert new["mix_effect"] > new["rate_effect"] == 0


def test_options(con):
    bookings(con, raised=lambda cells: one_agent(cells) | long_in_b(cells))
    assert len(conditions(con, max_segments=1)) == 1
    assert all(" AND " not in condition for condition in conditions(con, max_length=1))
    assert conditions(con, of="OK", direction="low") == conditions(con, direction="high")
    low = call(con, "segments", direction="low")
    assert low and all(row["excess"] < 0 > row["strength"] for row in low)


def test_refusals(con):
    bookings(con, rows=200)
    con.execute("CREATE OR REPLACE TEMP VIEW narrow AS SELECT * EXCLUDE (price) FROM t")
    con.execute("CREATE OR REPLACE TEMP VIEW no_rows AS FROM t WHERE false")
    assert "use one of 'failed', 'ok'" in refusal(con, "segments", of="lost")
    assert "the baseline lacks 'price'" in refusal(con, "segments", baseline="narrow")
    assert "the baseline has no row" in refusal(con, "segments", baseline="no_rows")
    assert "no usable attribute" in refusal(con, "segments", attributes=[])


def test_the_command_and_the_plot(con, tmp_path, capsys):
    bookings(con, raised=one_agent)
    con.execute(f"COPY t TO '{tmp_path / 'bookings.csv'}'")
    assert main(["segments", str(tmp_path / "bookings.csv"), "--of", "failed"]) == 0
    assert "agent_id = 7" in capsys.readouterr().out
    axes = plot.segments(con, "t")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["agent_id = 7"]
    assert [round(bar.get_width(), 1) for bar in axes.patches] == [0.3, 0.1]


@pytest.mark.parametrize(
    ("healthy", "others"), [("app", ["web"]), ("app", ["web", "shop", "phone"])]
)
def test_the_larger_part_is_named_if_it_is_that_which_broke(con, healthy, others):
    for seed, (name, rate) in enumerate((("earlier", 0.05), ("t", 0.15))):
        random = np.random.default_rng(seed)
        channel = np.where(random.random(ROWS) < 0.3, healthy, random.choice(others, ROWS))
        failed = random.random(ROWS) < np.where(channel == healthy, 0.05, rate)
        create(con, {"channel": channel, "price": random.random(ROWS), "target": failed}, name)
    broken, rest = call(con, "segments", baseline="earlier")
    named = con.sql(f"SELECT DISTINCT channel FROM t WHERE {broken['condition']}").fetchall()
    assert sorted(named) == sorted((name,) for name in others)
    assert broken["strength"] > 4 and broken["rate_effect"] > 5 * abs(rest["rate_effect"])
