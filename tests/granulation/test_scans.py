"""Each kernel of the search against the brute force."""

import copy
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from duckrough.granulation.conflicts import draws
from duckrough.granulation.conflicts.lower_bounds import lower_bounds, make_grid
from duckrough.granulation.geometry import tiles as tile_module
from duckrough.granulation.geometry.tiles import make_tiles, occupied
from duckrough.granulation.scans import bitmap_scan, tile_scan
from duckrough.granulation.scans.candidate_counts import summarize_candidates
from duckrough.granulation.scans.kept_pairs import empty_pairs
from duckrough.granulation.scans.neighbor_counts import counts_between, neighbor_counts
from duckrough.runtime.lanes import WIDTH
from tests import naive
from tests.granulation.spaces import (
    brute_force,
    conflict_matrix,
    list_of,
    numeric_space,
    pair_matrix,
    scan_of,
    space_of,
)
from tests.support import ROOT


def inner_conflicts(brute, attributes):
    """Those that do not lie at the rim."""
    shrunk = copy.copy(brute)
    shrunk.delta *= 0.98
    return conflict_matrix(shrunk, attributes).sum()


def check_rounds(brute, tiled, count):
    """`count` takes the tiled attributes and the rounds, of which each has all that are left."""
    order = list(range(len(brute.names)))
    rounds = [order[step:][::-1] for step in range(tiled, len(order))][:3]
    found = count(order[:tiled], rounds)
    assert found.total == conflict_matrix(brute, order[:tiled]).sum()
    sets = [[*order[: contenders[-1]], added] for contenders in rounds for added in contenders]
    assert found.by_contender.tolist() == [conflict_matrix(brute, own).sum() for own in sets]
    kept = conflict_matrix(brute, order[: tiled + len(rounds)])
    assert (pair_matrix(found.kept, brute.n) == kept).all()


@pytest.mark.parametrize("seed", range(500, 524))
def test_further_rounds_count_every_contender(seed, monkeypatch):
    monkeypatch.setattr(tile_scan, "_CHUNK", 100)  # So that the kernel has to stop and go on.
    brute = brute_force(seed)
    tiled = seed % min(len(brute.names), 3)
    check_rounds(brute, tiled, lambda *given: scan_of(space_of(brute), *given).count(keep=True))


@pytest.mark.parametrize("seed", range(500, 524))
def test_bitmaps_count_every_contender(seed, monkeypatch):
    """The larger tables have a class of more than one block."""
    monkeypatch.setattr(bitmap_scan, "_CHUNK", 100)
    brute = brute_force(seed, 450 if seed % 8 else 2600, metric="chebyshev")
    count = partial(bitmap_scan.count_by_bitmaps, space_of(brute), keep=True)
    check_rounds(brute, min(1 + seed % 5, len(brute.names)), count)


@pytest.mark.parametrize("seed", range(500, 506))
def test_the_long_blocks_of_a_large_table_lose_no_pair(seed, monkeypatch):
    monkeypatch.setattr(tile_module, "_FEWEST_BLOCKS", 0)
    monkeypatch.setattr(tile_scan, "_CHUNK", 10_000)
    brute = brute_force(seed, 2600)
    space, width = space_of(brute), len(brute.names)
    check_rounds(brute, min(width, 2), lambda *given: scan_of(space, *given).count(keep=True))
    assert scan_of(space, [0]).count().total == conflict_matrix(brute, [0]).sum()
    assert (neighbor_counts(space, range(width)) == brute.counts(brute.names)).all()


@pytest.mark.parametrize("seed", range(500, 506))
def test_blocks_of_tiles_count_each_objects_neighbours_with_each_candidate(seed):
    brute = brute_force(seed, 2600)
    space, added = space_of(brute), range(len(brute.names))[1:]
    found = summarize_candidates(
        space, [0], added, lambda own: np.square(own[:2], dtype=int).sum(2)
    )
    each = [brute.counts([brute.names[0], brute.names[own]]) for own in added]
    assert found.T.tolist() == np.square(each).sum(axis=2).tolist()


@pytest.mark.parametrize("seed", range(500, 512))
def test_tiles_that_are_split_on_one_attribute_lose_no_neighbour(seed, monkeypatch):
    monkeypatch.setattr(tile_module, "positions_to_split", lambda _, own: np.array([len(own) - 1]))
    brute = brute_force(seed)
    counts = neighbor_counts(space_of(brute), range(len(brute.names)))
    assert (counts == brute.counts(brute.names)).all()


def test_tiles_are_split_on_a_few_wide_attributes_that_differ():
    random, labels = np.random.default_rng(0), np.arange(20_000) % 2
    wide, narrow = random.random((2, 5, 20_000)) * [[[1]], [[0.01]]]
    space = numeric_space(np.vstack([narrow, wide, wide + narrow]), labels)
    assert sorted(make_tiles(space, range(15)).split % 5) == [0, 1, 2, 3, 4]
    assert make_tiles(space, range(15)).split.min() >= 5
    flags = numeric_space(random.integers(0, 2, (15, 20_000)).astype(float), labels)
    assert 8 <= len(make_tiles(flags, range(15)).split) <= 10  # Each has room for one split.
    assert len(make_tiles(flags, range(9)).split) == 9


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("nudge", [0, 1e-11, 1e-8])
def test_values_on_a_grid_leave_no_doubt_unless_one_is_off_it(metric, nudge):
    """Many pairs lie exactly at delta. The larger nudge puts some of them just beyond it."""
    random = np.random.default_rng(0)
    values = random.integers(0, [[21], [41], [21], [101]], (4, 300)).astype(float)
    values[:, 0], values[:, 1] = 0, (20, 40, 20, 100)
    values[2, 2::2] = np.minimum(values[2, 2::2] + 20 * nudge, 20)
    columns = {f"c{index}": cells.tolist() for index, cells in enumerate(values)}
    brute = naive.Table(columns, random.integers(0, 2, 300), delta=0.25, metric=metric)
    space = space_of(brute)
    rulers = space.ruler([0, 1, 3]), space.ruler([0, 1], [2])
    assert [ruler.sure == ruler.maybe for ruler in rulers] == [True, not nudge]
    check_rounds(brute, 1, lambda *given: scan_of(space, *given).count(keep=True))
    listed = list_of(space, [0, 1])
    counts = [conflict_matrix(brute, [0, 1, other]).sum() for other in (2, 3)]
    assert [listed.narrowed([other]).size for other in (2, 3)] == counts
    assert (lower_bounds(listed, make_grid(space), np.array([2, 3])) <= counts).all()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_a_scan_on_many_attributes_measures_them_in_stages(metric):
    random = np.random.default_rng(0)
    values = random.random(301) + random.random((30, 301)) / 10
    delta = {"euclidean": 0.25, "manhattan": 1.1, "chebyshev": 0.09}[metric]
    columns = {f"c{index}": cells.tolist() for index, cells in enumerate(values)}
    brute = naive.Table(columns, random.integers(0, 2, 301), delta=delta, metric=metric)
    counts = [list_of(space_of(brute), range(width)).size for width in (7, 8, 9, 10, 12, 30)]
    assert counts == [conflict_matrix(brute, range(width)).sum() for width in (7, 8, 9, 10, 12, 30)]
    assert counts[0] > counts[4] > counts[5] > 0


@pytest.mark.parametrize("seed", range(500, 524))
def test_a_bound_is_never_high_and_misses_only_the_rim(seed):
    brute = brute_force(seed)
    space = space_of(brute)
    for chosen in ([], [0], [0, 1])[: len(brute.names)]:
        others = np.arange(len(chosen), len(brute.names))
        listed, grid = list_of(space, chosen), make_grid(space)
        counts = [conflict_matrix(brute, [*chosen, other]).sum() for other in others]
        assert [listed.narrowed([other]).size for other in others] == counts
        bounds = lower_bounds(listed, grid, others)
        assert (bounds <= counts).all()
        inner = [inner_conflicts(brute, [*chosen, other]) for other in others]
        assert (bounds >= inner * grid.fits[others]).all() or brute.missing == "match"


@pytest.mark.parametrize(
    ("attributes", "metric"),
    [([], "euclidean"), *(([0, 1], name) for name in ("euclidean", "manhattan", "chebyshev"))],
)
def test_a_draw_takes_each_conflict_alike_and_on_its_own(monkeypatch, attributes, metric):
    """The proof assumes this. Steps of 1/20 put many pairs exactly at delta."""
    monkeypatch.setattr(draws, "_PICKS_PER_PART", 1000)
    monkeypatch.setattr(draws, "_PICKS_PER_CELL", 250)
    random, repeats, rate = np.random.default_rng(0), 300, 0.2
    values = random.integers(0, 21, (3, 250))
    columns = {f"c{index}": cells.tolist() for index, cells in enumerate(values)}
    brute = naive.Table(columns, random.choice(3, 250, p=[0.3, 0.1, 0.6]), delta=0.5, metric=metric)
    space = space_of(brute)
    samples = [draws.draw_sample(space, attributes, rate) for _ in range(repeats)]
    times = pair_matrix([part for sample in samples for part in sample.parts], brute.n)
    is_conflict = conflict_matrix(brute, attributes)
    assert ((times > 0) == is_conflict).all()
    # A Poisson number's variance is its mean. Each margin is over seven standard errors.
    assert times[is_conflict].mean() == pytest.approx(repeats * rate, rel=0.01)
    assert times[is_conflict].var() == pytest.approx(repeats * rate, rel=0.15)
    assert 0.4 < np.var([sample.size for sample in samples]) / (is_conflict.sum() * rate) < 1.8
    kept = pair_matrix(samples[0].parts, brute.n)
    left = pair_matrix(samples[0].narrowed([2]).parts, brute.n)
    assert (left == kept * conflict_matrix(brute, [*attributes, 2])).all()


@pytest.mark.parametrize("seed", range(500, 512))
def test_the_cells_of_a_draw_lose_no_conflict(monkeypatch, seed):
    """At this rate, a conflict is missed with a chance of 4e-18."""
    monkeypatch.setattr(draws, "_PICKS_PER_CELL", 40 * 16**2)
    brute = brute_force(seed, 200)
    everything = range(len(brute.names))
    times = pair_matrix(draws.draw_sample(space_of(brute), everything, 40).parts, brute.n)
    assert ((times > 0) == conflict_matrix(brute, everything)).all()


@pytest.mark.parametrize("size", [3000, 30_000], ids=["in one call", "slab by slab"])
def test_bounds_on_more_candidates_than_a_vector_holds(size):
    random = np.random.default_rng(0)
    space = numeric_space(random.random((100, 600)), np.arange(600) % 2)
    sample = draws.draw_sample(space, [], size / 90_000)
    others = np.r_[3:32:2, 64:100:3]  # The second slab has none.
    bounds = lower_bounds(sample, make_grid(space), others)
    missed = np.array([sample.narrowed([other]).size for other in others]) - bounds
    assert 0 <= missed.min() <= missed.max() < size / 200


def test_loose_tiles_know_their_layers_and_hold_few():
    random = np.random.default_rng(0)
    space = numeric_space(random.random((8, 20_000)), np.zeros(20_000, int), delta=0.02)
    layers = space.layers
    tiles = make_tiles(space, range(8), layers=layers, compact=False)
    own, count = layers[tiles.objects], len(tiles.sizes)
    assert (tiles.first_layer.ravel()[:count] == own.min(axis=1)).all()
    assert (tiles.last_layer.ravel()[:count] == own.max(axis=1)).all()
    unsorted = layers[make_tiles(space, range(8), compact=False).objects]
    assert np.ptp(own, axis=1).mean() < np.ptp(unsorted, axis=1).mean() / 2
    assert sorted(tiles.objects[occupied(tiles)]) == list(range(20_000))


@pytest.mark.parametrize("seed", range(12))
def test_counts_by_layers_and_known_conflicts_equal_the_brute_force(seed, monkeypatch):
    monkeypatch.setattr(tile_module, "_OBJECTS_PER_BAND", 8)
    brute = brute_force(seed)
    space, everything = space_of(brute), range(len(brute.names))
    expected = np.array(brute.counts(brute.names))
    known = neighbor_counts(space, everything, None, space.layers, expected[0] - expected[1])
    few, many = np.split(np.random.default_rng(seed).permutation(brute.n), [brute.n // 5])
    parts = [neighbor_counts(space, everything, part, space.layers) for part in (few, many)]
    between = counts_between(space, everything, few, many, space.layers)
    assert known.tolist() == (sum(parts) + between).tolist() == expected.tolist()


def test_boxes_spare_a_scan_most_pairs():
    """No answer shows it if tiles are not compact, or if the boxes are not used."""
    random = np.random.default_rng(0)
    space = numeric_space(random.random((2, 20_000)), random.integers(0, 2, 20_000), delta=0.3)
    found = scan_of(space, [0, 1]).count()
    assert found.tested < found.total / 2 < space.table.enemy_pairs / 8


@pytest.mark.parametrize("size", [0, 1, WIDTH, 100])
def test_a_whole_vector_fits_after_the_last_pair(size):
    assert all(len(array) >= size + WIDTH for array in empty_pairs(size)[:3])


CHECKED_RUN = """
import numpy as np, pytest
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lanes import WIDTH, item, load, pack, store
from tests.granulation import test_nearby, test_scans

@kernel
def touch(cells, loaded, stored, packed, read):
    lanes = load(cells, loaded)
    store(cells, stored, lanes)
    pack(cells, packed, lanes, 1)
    return item(cells, read)

cells, last = np.zeros(2 * WIDTH, np.float32), np.array([WIDTH, WIDTH, WIDTH, 2 * WIDTH - 1])
touch(cells, *last)
for step in np.eye(4, dtype=int):
    for outside in (last + step, -step):
        with pytest.raises(IndexError):
            touch(cells, *outside)
for seed in range(500, 508):
    test_scans.test_further_rounds_count_every_contender(seed, pytest.MonkeyPatch())
    test_scans.test_bitmaps_count_every_contender(seed, pytest.MonkeyPatch())
    test_scans.test_the_cells_of_a_draw_lose_no_conflict(pytest.MonkeyPatch(), seed)
    test_scans.test_a_bound_is_never_high_and_misses_only_the_rim(seed)
test_scans.test_a_scan_on_many_attributes_measures_them_in_stages("euclidean")
test_scans.test_bounds_on_more_candidates_than_a_vector_holds(3000)
test_nearby.test_it_finds_every_neighbor_and_few_others(1, test_nearby.by_sieve)
"""


def test_checked_kernels_stay_inside_their_arrays():
    """Unoptimised, they compile several times as fast. They also show that no AVX2 is needed."""
    environment = os.environ | {"DUCKROUGH_CHECK_KERNELS": "1", "NUMBA_OPT": "0"}
    environment["NUMBA_CPU_NAME"] = "generic"
    subprocess.run([sys.executable, "-c", CHECKED_RUN], cwd=ROOT, env=environment, check=True)
