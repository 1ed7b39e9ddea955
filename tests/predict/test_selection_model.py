"""The estimates and the scores that `rough_select` goes by."""

import numpy as np
import pytest

from duckrough.options import Options
from duckrough.predict.response import Response
from duckrough.predict.selection.folds import Folds
from duckrough.predict.selection.importance import Ablation
from duckrough.predict.selection.model import HeldOutModel, neighbors_for
from duckrough.predict.selection.neighborhoods import (
    PRIOR_WEIGHTS,
    RADII,
    Neighborhoods,
    Placement,
)
from duckrough.predict.selection.selecting import select
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Axis, Blocks
from duckrough.table.encoded import DecisionTable
from duckrough.table.sampling import shuffled
from duckrough.table.target import Classes, Numbers
from tests import naive_selection as naive


def score_terms(table, attributes, options, workers):
    """Each object's part of the score of some attributes, in the table's order."""
    terms = np.zeros(table.size)
    if len(attributes) and table.size:
        order = shuffled(table, options.seed)
        pool, positions = table.project(attributes).take(order), range(len(attributes))
        model = HeldOutModel(pool, neighbors_for(pool, options), options, workers)
        terms[order] = model.predict(positions, model.core(positions)).terms
    return terms


def importances(table, attributes, options, workers):
    if not table.size:
        return np.zeros(table.width)
    return Ablation(HeldOutModel.of(table, options, workers), attributes).importances()


@pytest.fixture(scope="module")
def workers():
    with Workers(2) as running:
        yield running


def table_of(values, decision):
    target = (
        Numbers(decision)
        if decision.dtype == float
        else Classes(decision.astype(np.int32), list("abc"))
    )
    names = [f"x{index}" for index in range(len(values))]
    return DecisionTable(
        names, values, np.zeros(len(values), bool), np.zeros(len(values)), target, False
    )


@pytest.mark.parametrize("is_classes", [True, False])
@pytest.mark.parametrize(("radii", "has_gaps"), [(RADII, False), (RADII, True), (1, False)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_nested_estimates_match_brute_force(
    workers, monkeypatch, metric, radii, has_gaps, is_classes
):
    monkeypatch.setattr("duckrough.predict.selection.neighborhoods._PART_ESTIMATES", 200)
    random = np.random.default_rng(0)
    values = random.integers(0, 97, (4, 501)) / 64  # Exact in float32.
    values[random.random(values.shape) < 0.05 * has_gaps] = np.nan
    caps, sample = np.array([0.75, 0.5, 0.75, 0.25], np.float32), np.arange(30, 460)
    decisions = random.integers(0, 3, 501) if is_classes else random.integers(-4, 5, 501) / 4
    response = Response(is_classes, decisions)
    placement = Placement(values.astype(np.float32), caps, metric, radii)
    near = Neighborhoods(placement, response, sample, workers)
    for attributes in ([2], [0, 1, 3]):
        squared = naive.distances(values, caps, attributes, metric)
        each = [
            naive.nested_means(squared, response.observed, sample, radii, weight)
            for weight in (PRIOR_WEIGHTS if radii > 1 else [1])
        ]
        expected = most_accurate([own[:, near.objects] for own in each], near.response)
        np.testing.assert_allclose(near.sample_estimates(attributes), expected, atol=1e-9)
        own, known = near.response.own(expected), decisions[near.objects]
        if is_classes:
            shifts = np.bincount(decisions) / np.bincount(known)
            each = [means * shifts[:, None] / (shifts @ means) for means in each]
            priors = np.bincount(known)[known] / len(known)
            merit = np.log2(0.998 * own / priors + 0.002).sum()
        else:
            merit = len(sample) / 2 * np.log2(known.var() / np.mean((known - own) ** 2))
        assert near.merit(attributes) == pytest.approx(merit)
        expected = most_accurate(each, response)
        np.testing.assert_allclose(near.estimates(attributes), expected, atol=1e-9)


def most_accurate(candidates, response):
    return min(candidates, key=lambda own: response.losses(response.own(own)).sum())


def crossed_blocks(random, size):
    time = Axis.of_time(None, "", random.random(size), np.arange(size))
    groups = Axis.of_groups(None, "", random.integers(0, 5, size))
    is_alike = (abs(time.ids[:, None] - time.ids) <= 1) | (groups.ids[:, None] == groups.ids)
    return Blocks((time, groups)), is_alike


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_alike_objects_have_no_say_in_the_estimates(workers, metric):
    random = np.random.default_rng(0)
    values, caps = random.integers(0, 97, (3, 300)) / 64, np.full(3, 0.75, np.float32)
    blocks, is_alike = crossed_blocks(random, 300)
    response, sample = Response(False, random.integers(-4, 5, 300) / 4, blocks), np.arange(250)
    placement = Placement(values.astype(np.float32), caps, metric, RADII)
    near = Neighborhoods(placement, response, sample, workers)
    squared = naive.distances(values, caps, [0, 1], metric)
    each = [
        naive.nested_means(squared, response.observed, sample, RADII, weight, is_alike)
        for weight in PRIOR_WEIGHTS
    ]
    expected = most_accurate(each, response)
    np.testing.assert_allclose(near.estimates([0, 1]), expected, atol=1e-9)


def test_alike_objects_have_next_to_no_say_in_the_points(workers):
    random = np.random.default_rng(0)
    values, noise = random.random((1, 3000)), random.normal(size=3000)
    (blocks, is_alike), found = crossed_blocks(random, 3000), []
    for slope in (3 * np.ones(3000), np.where(is_alike[0], 0, 3)):
        response = Response(False, slope * (values[0] - 0.5) + noise / 9, blocks)
        found.append(Folds(table_of(values, noise), response, 0, workers).estimates([0])[0])
    assert found[1][0] == pytest.approx(found[0][0], abs=0.01)
    assert np.abs(found[1] - found[0]).mean() > 0.1


def test_terms_of_a_number_add_up_to_the_variance_explained(workers):
    random = np.random.default_rng(0)
    values = random.normal(size=(8, 6000))
    table = table_of(values, 2 * values[0] + 0.5 * values[1:5].sum(axis=0) + values[7])
    table = table.project(range(7))

    def score(attributes):
        return score_terms(table, attributes, Options(), workers).mean()

    assert score([]) == 0
    assert score([6]) == pytest.approx(0, abs=0.003)
    assert score([0]) == pytest.approx(4 / 6, abs=0.02)
    assert score([0, 1, 2, 3, 4]) == pytest.approx(5 / 6, abs=0.03)
    found = importances(table, [0, 1, 2, 3], Options(), workers)
    assert found == pytest.approx(np.array([4, 0.25, 0.25, 0.25, 0.25, 0, 0]) / 6, abs=0.025)


@pytest.mark.parametrize("delta", [None, 0.15])
def test_terms_belong_to_their_objects_and_give_the_score(workers, delta):
    random = np.random.default_rng(0)
    values, is_flipped = random.random((4, 1200)), random.random(1200) < 0.05
    table = table_of(values, (values[0] > 0.5) ^ (values[2] > 0.5) ^ is_flipped)
    found = select(table, Options(delta=delta), [], workers)
    terms = score_terms(table, found.attributes, Options(delta=delta), workers)
    assert terms.mean() == pytest.approx(found.scores[-1], abs=1e-2 if delta else 1e-9)
    assert terms[is_flipped].mean() < -1 < 0.5 < terms[~is_flipped].mean()


@pytest.mark.parametrize("size", [0, 1, 2, 40])
@pytest.mark.parametrize("kind", [int, float])
def test_a_decision_that_does_not_vary_has_no_attributes(workers, kind, size):
    table = table_of(np.random.default_rng(0).random((3, size)), np.ones(size, kind))
    assert select(table, Options(), [], workers).attributes == []
    assert not score_terms(table, [0, 1], Options(), workers).any()
    assert not importances(table, [0], Options(), workers).any()
