"""The race on samples: its bound, its plan, and the search on tables that are hard for it."""

import math
from collections import Counter
from itertools import count
from unittest import mock

import numpy as np
import pytest
from scipy.stats import poisson

from duckrough.granulation.conflicts import counter, plan, race
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.counter import Conflicts
from duckrough.granulation.conflicts.draws import draw_sample
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles, occupied
from duckrough.granulation.scans.probe_sample import sample_probes
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem, grow, prune
from tests import naive
from tests.granulation.spaces import (
    brute_force,
    conflict_matrix,
    list_of,
    numeric_space,
    scan_of,
    space_of,
)


@pytest.fixture
def ran(monkeypatch):
    """Counts the ways that a search took."""
    seen, scanned, narrowed = Counter(), TileScan.count, ConflictList.narrowed
    look, draw = race.Race.on_sample, race.draw_sample
    needed, heat = race.evidence_needed, race.Race.heat

    def counting(scan, *arguments, keep=False):
        found = scanned(scan, *arguments, keep=keep)
        further = len(scan.attributes) - scan.tiles.points.shape[1]
        seen.update(scans=1, further=further, shared=len(found.by_contender) - further)
        seen.update(lists=keep)
        return found

    def looking(racer, sample, candidates):
        field, led = look(racer, sample, candidates)
        seen.update(looks=1, set_aside=len(candidates) - len(field.contenders))
        return field, led

    def drawing(space, *arguments):
        seen.update(["samples", space])
        seen["of this search"] = seen[space]
        return draw(space, *arguments)

    def heating(racer, route, rate, scan):
        seen.update(["heats", racer._space])
        seen["of this search"] = seen[racer._space]
        heat(racer, route, rate, scan)
        for length, contenders in enumerate(route.contenders, route.tiled):
            left = racer._fields[frozenset(route.path[:length])].contenders
            seen["set aside by heats"] += len(contenders) - len(left)

    def needing(width, drawn):
        assert drawn >= seen["of this search"]  # The proof counts on it.
        return needed(width, drawn)

    def narrowing(listed, attributes):
        seen.update(narrowed=len(set(attributes) - set(listed.attributes)) > 0)
        return narrowed(listed, attributes)

    monkeypatch.setattr(TileScan, "count", counting)
    monkeypatch.setattr(race.Race, "on_sample", looking)
    monkeypatch.setattr(race.Race, "heat", heating)
    monkeypatch.setattr(race, "draw_sample", drawing)
    monkeypatch.setattr(race, "evidence_needed", needing)
    monkeypatch.setattr(ConflictList, "narrowed", narrowing)
    return seen


def force(monkeypatch, way, rate=0.5):
    """Large tables choose a way by cost. Here each is forced on small ones."""
    monkeypatch.setattr(plan, "is_worth_listing", lambda load: way == "list")
    monkeypatch.setattr(plan, "is_worth_sharing", lambda *costs: way in ("shared", "bitmaps"))
    monkeypatch.setattr(plan, "suits_bitmaps", lambda load: way == "bitmaps" and load.attributes)
    monkeypatch.setattr(plan, "next_rate", lambda load, field: rate * (field.rate < rate))


def force_heats(monkeypatch, rate):
    """One heat for each round that has rivals."""

    def next_heat(route):
        is_open = any(len(field.contenders) > 1 and field.rate < rate for _, field in route.rounds)
        return rate * is_open * (route.tiled > 0)

    monkeypatch.setattr(plan, "suits_heats", lambda load: load.attributes > 0)
    monkeypatch.setattr(plan, "next_heat", next_heat)
    monkeypatch.setattr(plan.Load, "clustering", lambda *loads: 1)


def check_every_round(brute):
    space, chosen = space_of(brute), []
    conflicts, others = Conflicts(space, space.table.width), list(range(space.table.width))
    while others:
        counts = [conflict_matrix(brute, [*chosen, other]).sum() for other in others]
        chosen.append(conflicts.best_addition(chosen))
        assert chosen[-1] == others.pop(np.argmin(counts))
        assert conflicts.count(chosen) == min(counts)


@pytest.mark.parametrize("way", ["apart", "shared", "list"])
def test_each_way_finds_every_winner(monkeypatch, ran, way):
    force(monkeypatch, way)
    for seed in range(200, 216):
        check_every_round(brute_force(seed, 300))
    assert (ran["set_aside"] > 20) == (way != "list")
    assert (ran["further"] > 20, ran["shared"] > 20) == (way == "shared",) * 2
    assert (ran["samples"] > 0, ran["lists"] > 0) == (way != "list", way == "list")


@pytest.mark.parametrize("longest_list", [0, 6000])
def test_a_wrong_guess_costs_one_scan(monkeypatch, ran, longest_list):
    """The scan that counts the true winner also serves the later rounds, or lists their pairs."""
    space = numeric_space(np.random.default_rng(0).random((6, 1000)), np.arange(1000) % 2)
    honest, expected = Conflicts(space, 6), []
    for _ in range(6):
        expected.append(honest.best_addition(expected))

    def field(racer, chosen, others, load):
        """The third round is led by the attribute that comes last."""
        return plan.Field(sorted(others, key=expected.index, reverse=len(chosen) != 2), 1, 1)

    force(monkeypatch, "shared")
    monkeypatch.setattr(race.Race, "field", field)
    monkeypatch.setattr(plan, "least_rate", lambda table: 0.5)
    monkeypatch.setattr(plan, "is_worth_listing", lambda load: False)
    conflicts, chosen = Conflicts(space, 6), []
    chosen.append(conflicts.best_addition(chosen))
    monkeypatch.setattr(plan, "is_worth_listing", lambda load: load.conflicts < longest_list)
    ran.clear()
    for _ in range(5):
        chosen.append(conflicts.best_addition(chosen))
    assert chosen == expected
    assert (ran["scans"], ran["lists"]) == (1, longest_list > 0)


def test_bitmaps_find_every_winner(monkeypatch):
    force(monkeypatch, "bitmaps")
    calls = mock.Mock(side_effect=counter.count_by_bitmaps)
    monkeypatch.setattr(counter, "count_by_bitmaps", calls)
    for seed in range(200, 216):
        check_every_round(brute_force(seed, 300, metric="chebyshev"))
    assert calls.call_count > 8


def test_a_plain_count_takes_bitmaps_where_many_pairs_are_near(monkeypatch):
    calls = mock.Mock(side_effect=counter.count_by_bitmaps)
    monkeypatch.setattr(counter, "count_by_bitmaps", calls)
    values = np.random.default_rng(0).random((6, 30_000))
    table = numeric_space(values, np.arange(30_000) % 2).table
    for delta, expected in ((0.1, 0), (0.8, 1)):
        space = Space(table, delta, "chebyshev", Workers())
        assert Conflicts(space, 6).count(range(6)) == scan_of(space, range(6)).count().total
        assert calls.call_count == expected


@pytest.mark.parametrize("way", ["apart", "shared"])
def test_heats_find_every_winner(monkeypatch, ran, way):
    """Pairs are drawn only for the first round, which has no tiles to take probes of."""
    force(monkeypatch, way)
    force_heats(monkeypatch, 300)
    monkeypatch.setattr(plan, "next_rate", lambda load, field: not (load.attributes or field.rate))
    monkeypatch.setattr(race.Race, "_sample_on", lambda racer, *wanted: None)
    monkeypatch.setattr(plan, "least_rate", lambda table: 1e-3)
    for seed in range(200, 216):
        check_every_round(brute_force(seed, 300))
    assert ran["set aside by heats"] > 10


@pytest.mark.parametrize("seed", range(200, 212))
def test_a_heat_takes_each_probe_alike_and_on_its_own(seed):
    """The proof assumes this. Sums over a Poisson sample have known means and variances."""
    brute = next(own for at in count(9 * seed) if len((own := brute_force(at, 300)).names) > 4)
    space, rounds, rate, repeats = space_of(brute), [[1, 2], [3], [1, 4]], 2, 60
    tiles = make_tiles(space, [0])
    scan = TileScan(space, [0], tiles, True, rounds)
    sums = np.array([sample_probes(scan, rate) for _ in range(repeats)])

    def by_probe(attributes):
        conflicts = conflict_matrix(brute, attributes)
        conflicts = (conflicts | conflicts.T) & np.less.outer(*[space.table.labels] * 2)
        return (conflicts[tiles.objects] * occupied(tiles)[:, :, None]).sum(axis=1)

    sets = [[0, 1], [0, 2], [0, 2, 3], [0, 2, 3, 1], [0, 2, 3, 4]]
    left = np.array([by_probe(attributes) for attributes in sets])
    each = np.array([left, (left - left[[1, 1, 2, 4, 4]]) ** 2], float)
    mean, variance = rate * each.sum(axis=(2, 3)), rate * (each**2).sum(axis=(2, 3))
    assert (abs(sums.mean(axis=0) - mean) <= 6.5 * np.sqrt(variance / repeats)).all()
    assert variance[0, 0] / 5 <= sums[:, 0, 0].var() <= 3 * variance[0, 0]


def near_ties(random, size):
    """Copies of one column that differ in a few cells."""
    base = random.random(size)
    return [np.where(random.random(size) < 0.01, random.random(size), base) for _ in range(8)]


def duplicates(random, size):
    return list(random.random((3, size))[[2, 0, 1, 0, 2, 1, 0]])


def few_conflicts(random, size):
    """Each column parts the classes, but for some objects."""
    return [
        (np.arange(size) % 2 ^ (random.random(size) < 0.005)) + random.random(size) / 9
        for _ in range(7)
    ]


def crowded(random, size):
    """The conflicts all have one of three objects, each of which hides in half of the columns."""
    values = random.random((8, size)) / 20 + np.arange(size) % 2
    values[:, :3] = np.where(random.random((8, 3)) < 0.8, 1 - values[:, :3], values[:, :3])
    return list(values)


@pytest.mark.parametrize("make", [near_ties, duplicates, few_conflicts, crowded])
def test_hard_tables_in_heats(monkeypatch, ran, make):
    force(monkeypatch, "apart", 0)
    for seed, rate in enumerate([0.05, 3]):
        force_heats(monkeypatch, rate)
        values = make(np.random.default_rng(seed), 300)
        columns = {f"c{index}": cells.tolist() for index, cells in enumerate(values)}
        check_every_round(naive.Table(columns, np.arange(300) % 2))
    assert ran["heats"]


@pytest.mark.parametrize("way", ["apart", "shared", "list"])
@pytest.mark.parametrize("make", [near_ties, duplicates, few_conflicts, crowded])
def test_hard_tables(monkeypatch, ran, make, way):
    for seed, rate in enumerate([0.002, 0.05, 0.9]):
        force(monkeypatch, way, rate)
        values = make(np.random.default_rng(seed), 300)
        columns = {f"c{index}": cells.tolist() for index, cells in enumerate(values)}
        check_every_round(naive.Table(columns, np.arange(300) % 2))
    assert ran["lists" if way == "list" else "looks" if make is near_ties else "set_aside"]


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.5, 0.97])
@pytest.mark.parametrize(("worse", "better"), [(5, 5), (60, 60), (61, 60), (900, 900), (900, 700)])
def test_the_bound_holds_on_the_exact_distribution(rate, worse, better):
    """The pairs that survive only the worse of two candidates, and only the better."""
    only_better, only_worse = np.ogrid[: 2 * better + 60, : 2 * worse + 60]
    chances = poisson.pmf(only_better, better * rate) * poisson.pmf(only_worse, worse * rate)
    assert chances.sum() == pytest.approx(1)
    shown = race.evidence(only_better - only_worse, only_worse)
    for level in (0.4, 1, 3, 10, 30):
        assert chances[shown > level].sum() <= math.exp(-level)


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5])
@pytest.mark.parametrize(("losses", "size"), [(1, 32), (20, 32), (400, 32), (3000, 2)])
def test_the_bound_on_probes_holds_on_the_exact_distribution(rate, losses, size):
    """Two candidates tie: one leaves one more in many probes, and the other many more in a few."""
    small, large = losses * size * rate, losses * rate
    ones, others = np.ogrid[: 2 * int(small) + 60, : 2 * int(large) + 60]
    chances = poisson.pmf(ones, small) * poisson.pmf(others, large)
    assert chances.sum() == pytest.approx(1)
    lead, spread = ones - size * others, ones + size**2 * others
    likely = chances > 1e-30
    shown = race.evidence_of_probes(lead[likely], spread[likely])
    for level in (0.4, 1, 3, 10, 30):
        assert chances[likely][shown > level].sum() <= math.exp(-level)


def test_probes_show_a_clear_lead_nearly_as_well_as_pairs():
    lead, only_leader = np.array([20_000.0]), np.array([1e6])
    ratio = race.evidence_of_probes(lead, lead + 2 * only_leader) / race.evidence(lead, only_leader)
    assert 0.65 < ratio < 1


@pytest.mark.parametrize("width", [2, 30, 20_000])
def test_the_risks_of_a_search_add_up_to_the_promise(width):
    rounds = leaders = width
    each = [math.exp(-race.evidence_needed(width, drawn)) for drawn in range(1, 10_000)]
    assert 0.999e-12 < rounds * leaders * sum(each) < 1e-12


def test_a_race_errs_no_more_often_than_it_may(monkeypatch):
    """With the risk raised until errors can be counted. The columns tie exactly."""
    values = np.random.default_rng(0).random(200)
    space = numeric_space(np.array([values, np.roll(values, 2)]), np.arange(200) % 2)
    assert Conflicts(space, 2).count([0]) == Conflicts(space, 2).count([1])
    monkeypatch.setattr(race, "evidence_needed", lambda *known: 1.0)
    racer = race.Race(space)
    fields = [racer.on_sample(draw_sample(space, [], 0.1), [0, 1])[0] for _ in range(1000)]
    lost = np.mean([0 not in field.contenders for field in fields])
    assert 0.005 < lost < 0.15  # The bound is 0.37, and the truth near 0.05.


def large_space():
    random = np.random.default_rng(0)
    return numeric_space(
        random.random((12, 12_000)) ** np.arange(1, 3.4, 0.2)[:, None], np.arange(12_000) % 2
    )


def test_an_unforced_search_spares_most_of_the_work(ran):
    conflicts, chosen = Conflicts(large_space(), 12), []
    for _ in range(12):
        chosen.append(conflicts.best_addition(chosen))
    assert ran["scans"] < 20 > ran["narrowed"] / 3  # One count for each candidate would make 78.
    assert ran["set_aside"] > 10
    assert ran["lists"]


def test_bounds_spare_the_counts_on_a_list(monkeypatch, ran):
    space = large_space()
    assert race.Race(space).best(list_of(space, [0, 1, 2, 3]), range(4, 12))[0] == 4
    assert ran["narrowed"] == 1


@pytest.mark.parametrize("way", ["shared", "list"])
def test_the_steps_of_an_answer_share_their_scans(monkeypatch, ran, way):
    force(monkeypatch, way)
    brute = next(table for seed in range(200, 216) if len((table := brute_force(seed)).names) > 5)
    order, conflicts = list(range(len(brute.names)))[::-1], Conflicts(space_of(brute), 0)
    conflicts.count_steps(order)
    for size in range(len(order) + 1):
        assert conflicts.count(order[:size]) == conflict_matrix(brute, order[:size]).sum()
    assert ran["scans"] <= 3


def test_going_on_from_few_conflicts_takes_one_scan(ran):
    """As a refresh does, from a reduct that new rows have left just short of its goal."""
    values = np.random.default_rng(0).random((16, 12_000))
    table = numeric_space(values, np.arange(12_000) % 2).table
    fresh, tracked = (Problem(table, Options(delta=0.5), Workers()) for _ in range(2))
    chosen = grow(fresh, [])
    start, expected = chosen[:-1], prune([fresh], chosen, [])
    for known in (start, range(16)):
        tracked.measure.remember(known, fresh.measure.merit(known))
    assert -2000 < tracked.measure.merit(start) < 0
    ran.clear()
    assert prune([tracked], grow(tracked, start), []) == expected
    assert ran["scans"] == 1


@pytest.mark.parametrize("seed", range(200, 212))
def test_pruning_knows_the_exact_limit(monkeypatch, seed):
    monkeypatch.setattr(plan, "are_few", lambda conflicts: seed % 4 > 0)
    monkeypatch.setattr(plan, "is_worth_listing", lambda load: False)
    brute = brute_force(seed, 300)
    space, chosen = space_of(brute), list(range(len(brute.names)))
    for dropped in chosen:
        rest, conflicts = [item for item in chosen if item != dropped], Conflicts(space, 9)
        left = conflict_matrix(brute, rest).sum()
        assert not conflicts.stays_within(chosen, rest, left - 1)
        assert conflicts.stays_within(chosen, rest, left)
        assert conflicts.count(rest) == left


def test_an_unrelated_count_leaves_the_next_plan_alone(monkeypatch):
    loads, next_rate = [], plan.next_rate
    monkeypatch.setattr(
        plan, "next_rate", lambda *given: loads.append(given[0]) or next_rate(*given)
    )
    firsts, space = [], large_space()
    for unrelated in ([], [5, 6, 7]):
        conflicts = Conflicts(space, 12)
        conflicts.count(unrelated)
        conflicts.best_addition([0, 1])
        firsts.append(loads[0])
        loads.clear()
    assert firsts[0] == firsts[1]


def test_the_plan_follows_the_costs():
    space = numeric_space(np.zeros((30, 250_000)), np.arange(250_000) % 2)
    boxed, dense, sparse, endless = (
        plan.Load(space, *known)
        for known in ((1, 8e9, 1e7), (3, 2e9, 1e9), (7, 1e7, 1.5e9), (3, 1e13, 1e13))
    )
    assert not plan.is_worth_sharing(*boxed.round_costs(1))
    assert plan.is_worth_sharing(*sparse.round_costs(5))
    assert [plan.is_worth_listing(sparse.after(left)) for left in (1e7, 1e6)] == [False, True]

    def rate(load, rivals):
        return plan.next_rate(load, plan.Field(list(range(rivals + 1)), 2e-4, 1.0))

    def heat(rivals, raced=2e-4, is_check=False):
        field = plan.Field(list(range(rivals + 1)), raced, 1.0)
        return plan.next_heat(plan.Route([], 3, [(dense, field)], dense, is_check))

    assert rate(boxed._replace(attributes=0), 0) == 0 < rate(boxed._replace(attributes=0), 20)
    assert rate(dense, 3) == 0  # A heat costs less.
    assert heat(0) == 0 < heat(3) <= heat(20)
    assert heat(20, raced=1 / 16) == 0
    assert heat(1, raced=1e-3) < heat(1, raced=1e-3, is_check=True)
    field = plan.Field([0, 1], 1e-7, 0.5)
    drawn = plan.next_rate(endless._replace(attributes=0), field) * endless.conflicts
    assert 0 < drawn <= plan.longest_list(space.table)
    assert not plan.suits_bitmaps(dense)
    space.metric = "chebyshev"
    assert plan.suits_bitmaps(dense)
    assert not plan.suits_bitmaps(plan.Load(space, 3, 1e7, 1e8))
