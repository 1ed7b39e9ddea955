"""A fold's search may find too many objects, but never misses a neighbour."""

import numpy as np
import pytest

from duckrough.granulation.scans.nearby import NearbyPoints
from duckrough.granulation.scans.sieve import Sieve
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes

ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def table_of(values, categorical, match_missing):
    target = Classes(np.zeros(values.shape[1], np.int32), ["a"])
    names, origins = [f"a{at}" for at in range(len(values))], np.zeros(len(values))
    return DecisionTable(
        names, np.ascontiguousarray(values), categorical, origins, target, match_missing
    )


def by_index(points, probes, delta, metric, workers):
    return NearbyPoints(points, delta, metric, workers).near(probes, workers)


def by_sieve(points, probes, delta, metric, workers):
    cells = np.column_stack([points.values[::-1].T, np.ones(points.size)])
    return Sieve(probes, delta, metric).near(np.ascontiguousarray(cells), np.array([2, 1, 0]))


@pytest.mark.parametrize("search", [by_index, by_sieve])
@pytest.mark.parametrize("seed", range(36))
def test_it_finds_every_neighbor_and_few_others(seed, search):
    random = np.random.default_rng(seed)
    metric, match_missing = list(ORDERS)[seed % 3], seed % 2 == 1
    delta, shift = random.choice([0, 0.05, 0.15]), random.choice([0, 0, -3.2, 77, 1e12])
    values = random.integers(0, 21, (3, 2500)) / 20
    categorical = np.array([False, False, seed % 4 == 0])
    values[0] += shift
    values[random.random(values.shape) < 0.01] = np.nan
    probes, points = values[:, :40], values[:, 40:]

    gaps = np.abs(probes[:, :, None] - points[:, None, :])
    gaps[categorical] = np.where(gaps[categorical] > 0, np.inf, gaps[categorical])
    are_both_missing = np.isnan(probes)[:, :, None] & np.isnan(points)[:, None, :]
    gaps = np.where(np.isnan(gaps), np.where(are_both_missing | match_missing, 0, np.inf), gaps)
    is_near = np.linalg.norm(gaps, ORDERS[metric], axis=0) <= delta * (1 + 1e-9)
    neighbors = set(np.flatnonzero(is_near.any(axis=0)))

    with Workers(2) as workers:
        tables = (table_of(own, categorical, match_missing) for own in (points, probes))
        found = search(*tables, delta, metric, workers)
    assert len(set(found)) == len(found)
    assert neighbors <= set(found)
    if not shift:
        assert len(found) <= 1.5 * len(neighbors) + 20


def sifted(values, probe_count, delta):
    probes = table_of(values[:, :probe_count], np.zeros(len(values), bool), False)
    points = np.ascontiguousarray(values[:, probe_count:].T)
    return Sieve(probes, delta, "chebyshev").near(points, np.arange(len(values)))


@pytest.mark.parametrize(("width", "probe_count", "delta"), [(2, 2100, 0.004), (20, 70, 0.55)])
def test_the_sieve_takes_many_probes_and_many_axes(width, probe_count, delta):
    values = np.random.default_rng(width).integers(0, 101, (width, probe_count + 900)) / 100
    gaps = np.abs(values[:, :probe_count, None] - values[:, None, probe_count:]).max(axis=0)
    neighbors = np.flatnonzero(gaps.min(axis=0) <= delta + 1e-9)
    assert 50 < len(neighbors) < 850
    assert sifted(values, probe_count, delta).tolist() == neighbors.tolist()


def test_the_sieve_gives_up_where_its_bins_rule_out_too_little():
    values = np.zeros((17, 2100))
    values[16, 2000:] = 1
    assert sifted(values[:, 1500:], 500, 0.1).tolist() == []
    assert sifted(values, 2000, 0.1) is None
