"""What `Analysis` makes of a pool, in which a rare class has more than its share."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.analysis import Analysis
from duckrough.table.source import Population, Source


@pytest.mark.parametrize(("sizes", "quotas"), [([9000, 1000], [36, 4]), ([500, 1500], [10, 30])])
def test_a_sample_has_the_shares_of_the_source_not_of_the_pool(sizes, quotas):
    strata = np.arange(200) % 2
    rows = pa.table({"x": np.random.default_rng(0).random(200), "class": strata})
    source = Source.of(rows.to_struct_array().combine_chunks(), ["DOUBLE", "BIGINT"])
    population = Population(
        "class", np.arange(200), strata, np.array([*sizes, 0]), np.array([[0.0, 1.0]] * 2)
    )
    with Workers() as workers:
        analysis = Analysis(replace(source, population=population), Options(sample=40), workers)
        assert analysis.sampled_problem(0.1).table.class_sizes.tolist() == quotas
