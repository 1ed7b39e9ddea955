from itertools import combinations

import numpy as np
import pytest

from duckrough.conditions.rule import Comparison
from duckrough.predict.bins import Bins, quantile_edges
from duckrough.predict.comparisons import ComparisonSearch
from duckrough.runtime.workers import Workers


def every_comparison(attribute, cells, is_number):
    distinct = np.unique(cells[~np.isnan(cells)]).tolist()
    yield from (Comparison(attribute, operator) for operator in ("missing", "present"))
    if is_number:
        yield from (Comparison(attribute, side, cut) for cut in distinct for side in ("<=", ">"))
        return
    for size in range(1, len(distinct)):
        for codes in combinations(map(int, distinct), size):
            yield from (Comparison(attribute, side, codes=codes) for side in ("in", "not in"))


@pytest.mark.parametrize("price", [0, 1.5])
@pytest.mark.parametrize("seed", range(10))
def test_the_best_comparison_is_that_of_brute_force(seed, price):
    random, numeric = np.random.default_rng(seed), {0, 2}
    values = random.integers(0, [[9], [7], [2], [2]], (4, 80)).astype(float)
    values[random.random(values.shape) < 0.1] = np.nan
    gains, rows = random.normal(size=80), np.flatnonzero(random.random(80) < 0.7)
    bins = Bins.of(values, quantile_edges(values, numeric, Workers(1)))

    def gain(item):
        return gains[rows] @ item.holds(values[item.attribute, rows])

    def net_gain(item):
        return gain(item) - price * max(len(item.codes) - 1, 0)

    def merit(sums):
        return sums[:, 1]

    histogram = bins.histogram(rows, np.column_stack([np.ones(80), gains]))
    found = list(ComparisonSearch(bins, True, np.full(4, price)).ranked(histogram, merit, merit))
    assert [own for own, _ in found] == pytest.approx([gain(item) for _, item in found])
    bests = (
        max(map(net_gain, every_comparison(attribute, cells[rows], attribute in numeric)))
        for attribute, cells in enumerate(values)
    )
    assert [net_gain(item) for _, item in found] == pytest.approx(sorted(bests, reverse=True))
