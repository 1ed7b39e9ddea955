"""Each kernel of the search against the brute force."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

from duckrough.granulation.conflicts import forecast
from duckrough.granulation.conflicts.lower_bounds import lower_bounds, make_grid
from duckrough.granulation.geometry import tiles as tile_module
from duckrough.granulation.geometry.tiles import make_tiles, occupied
from duckrough.granulation.scans import tile_scan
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


@pytest.mark.parametrize("seed", range(500, 524))
def test_further_rounds_count_every_contender(seed, monkeypatch):
    monkeypatch.setattr(tile_scan, "_CHUNK", 100)  # So that the kernel has to stop and go on.
    brute = brute_force(seed)
    space, order = space_of(brute), list(range(len(brute.names)))
    tiled = seed % min(len(order), 3)
    rounds = [order[step:][::-1] for step in range(tiled, len(order))][:3]
    scan = scan_of(space, order[:tiled], rounds)
    found = scan.count(keep=True)
    assert found.total == conflict_matrix(brute, order[:tiled]).sum()
    entries = [(contenders[-1], contender) for contenders in rounds for contender in contenders]
    for (leader, contender), count in zip(entries, found.by_contender, strict=True):
        attributes = [*order[:leader], contender]
        exact = conflict_matrix(brute, attributes).sum()
        least = exact if contender == leader else inner_conflicts(brute, attributes)
        assert least <= count <= exact
    assert (pair_matrix(found.kept, brute.n) == conflict_matrix(brute, scan.attributes)).all()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_a_scan_on_many_attributes_measures_them_in_stages(metric):
    random = np.random.default_rng(0)
    values = random.random(301) + random.random((30, 301)) / 10
    delta = {"euclidean": 0.25, "manhattan": 1.1, "chebyshev": 0.09}[metric]
    columns = {f"c{index}": cells.tolist() for index, cells in enumerate(values)}
    brute = naive.Table(columns, random.integers(0, 2, 301), delta=delta, metric=metric)
    counts = [list_of(space_of(brute), range(width)).size for width in (8, 9, 12, 13, 30)]
    assert counts == [conflict_matrix(brute, range(width)).sum() for width in (8, 9, 12, 13, 30)]
    assert counts[0] > counts[2] > counts[4] > 0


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


@pytest.mark.parametrize("attributes", [[], [0, 1]])
def test_a_draw_takes_each_conflict_alike_and_on_its_own(monkeypatch, attributes):
    """The proof assumes this. Steps of 1/20 put many pairs exactly at delta."""
    monkeypatch.setattr(forecast, "_PICKS_PER_PART", 1000)
    random, draws, rate = np.random.default_rng(0), 300, 0.2
    values = random.integers(0, 21, (3, 250))
    columns = {f"c{index}": cells.tolist() for index, cells in enumerate(values)}
    brute = naive.Table(columns, random.choice(3, 250, p=[0.3, 0.1, 0.6]), delta=0.5)
    space = space_of(brute)
    samples = [forecast.draw_sample(space, attributes, rate) for _ in range(draws)]
    times = pair_matrix([part for sample in samples for part in sample.parts], brute.n)
    is_conflict = conflict_matrix(brute, attributes)
    assert ((times > 0) == is_conflict).all()
    # A Poisson number's variance is its mean. Each margin is over seven standard errors.
    assert times[is_conflict].mean() == pytest.approx(draws * rate, rel=0.01)
    assert times[is_conflict].var() == pytest.approx(draws * rate, rel=0.15)
    assert 0.4 < np.var([sample.size for sample in samples]) / (is_conflict.sum() * rate) < 1.8
    kept = pair_matrix(samples[0].parts, brute.n)
    left = pair_matrix(samples[0].narrowed([2]).parts, brute.n)
    assert (left == kept * conflict_matrix(brute, [*attributes, 2])).all()


@pytest.mark.parametrize("size", [3000, 30_000], ids=["in one call", "slab by slab"])
def test_bounds_on_more_candidates_than_a_vector_holds(size):
    random = np.random.default_rng(0)
    space = numeric_space(random.random((100, 600)), np.arange(600) % 2)
    sample = forecast.draw_sample(space, [], size / 90_000)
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
    test_scans.test_a_bound_is_never_high_and_misses_only_the_rim(seed)
test_scans.test_a_scan_on_many_attributes_measures_them_in_stages("euclidean")
test_scans.test_bounds_on_more_candidates_than_a_vector_holds(3000)
test_nearby.test_it_finds_every_neighbor_and_few_others(1, test_nearby.by_sieve)
"""


def test_checked_kernels_stay_inside_their_arrays():
    """Unoptimised, they compile several times as fast."""
    environment = os.environ | {"DUCKROUGH_CHECK_KERNELS": "1", "NUMBA_OPT": "0"}
    subprocess.run([sys.executable, "-c", CHECKED_RUN], cwd=ROOT, env=environment, check=True)
