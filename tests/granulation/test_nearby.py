"""A fold's search may find too many objects, but never misses a neighbour."""

import numpy as np
import pytest

from duckrough.granulation.geometry.layers import layer_keys
from duckrough.granulation.scans.adjacent_layers import LayeredProbes
from duckrough.granulation.scans.nearby import NearbyPoints
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes

ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def table_of(values, categorical, match_missing):
    target = Classes(np.zeros(values.shape[1], np.int32), ["a"])
    names, origins = list("abc"), np.zeros(3)
    return DecisionTable(
        names, np.ascontiguousarray(values), categorical, origins, target, match_missing
    )


def by_index(points, probes, delta, metric, workers):
    return NearbyPoints(points, delta, metric, workers).near(probes, workers)


def by_layers(points, probes, delta, metric, workers):
    own, others = (layer_keys(at, [range(3)], delta, metric, workers)[0] for at in (probes, points))
    layered = LayeredProbes(probes, own, delta, metric)
    return np.flatnonzero(layered.near(points, *layered.adjacent(others)))


def test_a_point_meets_only_the_probes_of_adjacent_layers():
    layers = np.array([9, 0, 4, 5, 3, 4, 6])
    layered = LayeredProbes(
        table_of(np.zeros((3, 7)), np.zeros(3, bool), False), layers, 1, "manhattan"
    )
    runs = zip(*layered.adjacent(np.array([0, 4, 11, -1])), strict=True)
    met = [np.sort(layers)[first:stop].tolist() for first, stop in runs]
    assert met == [[0], [3, 4, 4, 5], [], sorted(layers)]


@pytest.mark.parametrize("search", [by_index, by_layers])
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
