"""The shortcuts of `dependency`, `error`, `fuzzy` and `rough_rank`: exact, and really taken."""

import numpy as np
import pytest

from duckrough.granulation.conflicts import plan, removals
from duckrough.granulation.scans import candidate_counts, nearest_enemies
from duckrough.measures import fuzzy, positive_region, verdicts
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem, exact_reduct, grow, prune
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes
from tests.granulation.spaces import brute_force, conflict_matrix, space_of
from tests.search.test_search import SETTINGS, check_reduct
from tests.support import random_case


def problem(size, width, **options):
    """Three classes, which the later attributes tell apart better."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, size).astype(np.int32)
    shifts = random.normal(size=(width, 3)) * np.linspace(0, 0.12, width)[:, None]
    values = random.normal(0.5, 0.12, (width, size)) + shifts[:, labels]
    names, target = [*map(str, range(width))], Classes(labels, ["a", "b", "c"])
    table = DecisionTable(names, values, np.zeros(width, bool), np.zeros(width), target, False)
    return Problem(table, Options(**options), Workers())


def spy(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


@pytest.mark.parametrize("setting", SETTINGS[2:], ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_small_tables_that_take_every_shortcut_match_brute_force(con, monkeypatch, seed, setting):
    monkeypatch.setattr(verdicts, "_FIRST_HEAT", 8)
    monkeypatch.setattr(candidate_counts, "_PER_TILED_OBJECT", 0)
    monkeypatch.setattr(candidate_counts, "_PER_PROBE", [-10, 10][seed % 2])
    monkeypatch.setattr(nearest_enemies, "_LISTED", 1 + seed)
    monkeypatch.setattr(fuzzy, "_STEPS", (3, 2))
    case = random_case(200 + seed, sizes=[130])
    check_reduct(con, case, **setting, tolerance=[0, 0, 0.1][seed % 3])


@pytest.mark.parametrize("setting", [{"measure": "error"}, {"measure": "dependency", "beta": 0.6}])
def test_a_race_spares_counts_and_keeps_the_winner(monkeypatch, setting):
    plain, raced = (problem(13_000, 8, **setting).measure for _ in range(2))
    merits = plain.additions([7], range(7))
    calls = spy(monkeypatch, verdicts, "judge_objects")
    winner = raced.best_addition([7], range(7))
    assert (winner, raced.merit([7, winner])) == (np.argmax(merits), max(merits))
    counted = sum(len(candidates) * len(objects) for _, _, candidates, objects, *_ in calls)
    assert counted < 0.8 * 7 * 13_000


def test_a_race_sets_aside_only_on_enough_evidence():
    failed = np.zeros((4, 1000), bool)
    failed[0, :100] = failed[1, :100] = failed[2, 100:350] = failed[3, 100:500] = True
    # The third shows 150² / (2 * 350) = 32, and the fourth 300² / (2 * 500) = 90.
    assert verdicts.rivals_of_leader(failed, 35).tolist() == [True, True, True, False]
    assert verdicts.rivals_of_leader(failed, 30).tolist() == [True, True, False, False]


@pytest.mark.parametrize("measure", ["dependency", "error", "fuzzy"])
def test_pruning_refuses_most_drops_without_a_whole_count(monkeypatch, measure):
    searched = problem(4000, 10, measure=measure, delta=0.15)
    chosen = grow(searched, [])
    assert searched.is_solved_by(chosen)
    calls = spy(monkeypatch, searched.measure, "_evaluate")
    kept = prune([searched], chosen, [])
    assert len(calls) < len(chosen) / 2
    monkeypatch.setattr(searched.measure, "_ceilings", lambda *_: iter(()))
    assert prune([searched], chosen, []) == kept
    assert len(calls) >= len(chosen) - 1


@pytest.mark.parametrize("seed", range(200, 208))
def test_dependency_finds_every_winner_on_a_list(monkeypatch, seed):
    monkeypatch.setattr(positive_region.PositiveRegion, "_longest_list", lambda *_: 10**6)
    calls, brute = spy(monkeypatch, positive_region, "list_conflicts"), brute_force(seed, 300)
    measure, chosen = positive_region.PositiveRegion(space_of(brute), Options()), []
    while others := [at for at in range(len(brute.names)) if at not in chosen]:
        conflicts = [conflict_matrix(brute, [*chosen, other]) for other in others]
        merits = [np.count_nonzero(~(own | own.T).any(axis=1)) for own in conflicts]
        chosen.append(measure.best_addition(chosen, others))
        assert (chosen[-1], measure.merit(chosen)) == (others[np.argmax(merits)], max(merits))
    assert len(calls) == 1


def test_the_last_rounds_of_fuzzy_scan_for_few_objects(monkeypatch):
    calls = spy(monkeypatch, nearest_enemies, "_list_part")
    exact_reduct(problem(2000, 10, measure="fuzzy"))
    scanned = {search.own.points.shape[1]: search.own.sizes.sum() for search, *_ in calls}
    assert scanned[2] == 2000
    assert scanned.get(9, 0) < 200


@pytest.mark.parametrize("measure", ["entropy", "correlation", "dependency"])
@pytest.mark.parametrize(("longest", "scans"), [(10**6, {1, 2}), (3000, range(3, 9)), (1, {0})])
def test_removals_from_lists_equal_a_scan_for_each(monkeypatch, measure, longest, scans):
    plain, listed = (problem(600, 12, measure=measure, delta=0.3).measure for _ in range(2))
    if measure == "correlation" and longest == 3000:
        longest = 60_000
    monkeypatch.setattr(plan, "list_for_removals", lambda _: longest)
    monkeypatch.setattr(removals, "_SAMPLED", min(longest, 5000))
    calls = spy(monkeypatch, removals, "list_conflicts")
    assert listed.removals() == [plain.merit(np.delete(range(12), at).tolist()) for at in range(12)]
    assert len(calls) in scans
