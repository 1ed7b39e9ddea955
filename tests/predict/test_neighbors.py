"""The parts of the neighbours' model, each against a plain twin."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, nnls

from duckrough.predict.neighbors import nearest
from duckrough.predict.neighbors.distance import STEP, place
from duckrough.predict.neighbors.nearest import NOBODY, NearestScan, Neighbors
from duckrough.predict.neighbors.quadratic import bounded_minimum
from duckrough.predict.neighbors.votes import (
    MOST_CLASSES,
    NearClasses,
    Votes,
    class_features,
    in_full,
)
from duckrough.predict.neighbors.weights import loss_gradient
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes, Numbers
from tests import naive_models as naive


def random_table(random, size, width, classes):
    categorical = random.random(width) < 0.3
    values = random.standard_t(3, (width, size)).clip(-100, 100)
    if random.random() < 0.4:  # Many ties and copies.
        values = values.round().clip(-1, 1)
    values[categorical] = random.integers(0, 3, (categorical.sum(), size))
    values[random.random(values.shape) < random.choice([0, 0.1])] = np.nan
    labels = np.minimum(random.geometric(0.6, size) - 1, classes - 1).astype(np.int32)
    target = Classes(labels, list(map(str, range(classes))))
    names = list(map(str, range(width)))
    return DecisionTable(names, values, categorical, np.zeros(width), target, random.random() < 0.5)


def scanned(table, weights, known, objects, count, by_class=True):
    """The neighbours of some objects among the first `known`."""
    placed = place(table.take(np.arange(known)), weights, Workers())
    rows = place(table.take(objects), weights, Workers()).space
    originals = np.where(objects < known, objects, -1)
    (keys,) = NearestScan(placed, count, by_class).each(rows, originals, lambda _, own: own[:1])
    return Neighbors(keys, placed.unit)


@pytest.mark.parametrize("seed", range(20))
def test_the_scan_finds_what_brute_force_finds(seed, monkeypatch):
    monkeypatch.setattr(nearest, "_NEIGHBORS_PER_PART", 500)
    random = np.random.default_rng(seed)
    size, width = random.choice([5, 70, 400, 2600]), random.integers(1, 7)
    table = random_table(random, size, width, random.choice([1, 2, 9]))
    weights = random.exponential(size=width) * (np.arange(width) != 2)
    known, count = random.choice([size, size * 3 // 4]), random.choice([1, 5, 32])
    objects = np.sort(random.permutation(size)[:70])
    placed = place(table, weights, Workers())
    found, labels = scanned(table, weights, known, objects, count), table.labels.tolist()
    assert len(found.keys) == len(objects)
    for row, item in enumerate(objects):
        expected = naive.nearest_of_each_class(
            placed.space.coordinates, placed.caps, labels, known, item, count
        )
        for label, pairs in expected.items():
            is_there = found.keys[row, label] != NOBODY
            distances = found.distances[row, label, is_there]
            assert found.positions[row, label, is_there].tolist() == [at for _, at in pairs]
            assert distances == pytest.approx([gap * placed.unit for gap, _ in pairs])
            for distance, (_, other) in zip(distances[:2], pairs, strict=False):
                defined = naive.capped_distance(
                    *table.values[:, [item, other]].T,
                    weights,
                    table.categorical,
                    table.match_missing,
                )
                assert distance == pytest.approx(defined, abs=width * STEP * placed.unit)


@pytest.mark.parametrize("seed", range(6))
def test_the_gradient_is_that_of_the_loss(seed):
    random = np.random.default_rng(seed)
    table = random_table(random, 40, 4, 3)
    numbers = random.normal(size=40)
    if seed % 2:
        table = DecisionTable(**vars(table) | {"target": Numbers(numbers)})
    gaps = np.array(
        [
            [
                naive.capped_distance(x, y, unit, table.categorical, table.match_missing)
                for unit in np.eye(4)
            ]
            for x in table.values.T
            for y in table.values.T
        ]
    ).reshape(40, 40, 4)

    def loss(weights):
        votes = np.exp(-gaps @ weights) * (1 - np.eye(40))
        votes /= votes.sum(axis=1, keepdims=True)
        if seed % 2:
            return np.log(np.mean((votes @ numbers - numbers) ** 2) + 0.01) / 2
        return -np.log((votes * (table.labels[:, None] == table.labels)).sum(axis=1) + 0.05).mean()

    weights = random.random(4)
    found = loss_gradient(place(table, np.ones(4), Workers()), weights, np.arange(40))
    assert found == pytest.approx(approx_fprime(weights, loss), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_bounded_least_squares(seed):
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(30, 8)) + 3 * random.normal(size=(30, 1))
    answers = inputs @ random.normal(size=8)
    least = -random.random(8) * (random.random(8) < 0.5)
    found = bounded_minimum(inputs.T @ inputs, -answers @ inputs, least)
    assert found == pytest.approx(least + nnls(inputs, answers - inputs @ least)[0], abs=1e-8)


def test_votes_recover_a_logistic_model_but_never_count_a_sign_against_its_class():
    random = np.random.default_rng(0)
    features, biases = random.normal(size=(20_000, 3, 3)), np.array([1, 0, -1])
    labels = (features @ [2, 0.5, -0.1] + biases + random.gumbel(size=(20_000, 3))).argmax(axis=1)
    votes = Votes.fitted(features, labels, np.ones(20_000), Workers())
    assert votes.factors == pytest.approx([2, 0.5, 0], abs=0.06)
    assert votes.factors[2] == 0
    assert votes.biases == pytest.approx(biases, abs=0.06)


@pytest.mark.parametrize("size", [20, 400])
def test_a_shortlist_has_the_signs_that_a_search_of_each_class_gives(size):
    random = np.random.default_rng(size)
    labels = random.integers(0, 40, size).astype(np.int32)
    table = replace(
        random_table(random, size, 4, 1), target=Classes(labels, [*map(str, range(40))])
    )
    found, each = (
        scanned(table, np.ones(4), size, np.arange(size), 96, own) for own in (False, True)
    )
    keys = each.keys
    assert (found.keys[:, 0] == each.of_any_class(96).keys).all()

    # A shortlist sees its first classes among those neighbours, and all else at the last one.
    last = np.where(found.keys == NOBODY, 0, found.keys).max(axis=2, keepdims=True)
    is_listed = keys[..., :1] <= np.sort(keys[..., :1], axis=1)[:, MOST_CLASSES - 1, None]
    trends = random.normal(size=(size, 40))
    seen = each._replace(keys=np.where(is_listed, np.minimum(keys, last), last)[..., :32])
    expected, shortlist = class_features(seen, trends), NearClasses.of(found, labels, trends)
    features = in_full(shortlist)
    features -= features.mean(axis=1, keepdims=True)
    assert np.delete(features, 8, axis=2) == pytest.approx(np.delete(expected, 8, axis=2))
    counts = (is_listed & (keys <= np.minimum(found.keys[..., 31:32], last))).sum(axis=2)
    assert in_full(shortlist)[..., 8] == pytest.approx(np.log(counts + 0.5))
    votes = Votes(random.random(10), random.normal(size=40))
    assert votes(shortlist) == pytest.approx(votes(features))
