"""A ratio means something only if both sides answer the same question."""

import pytest

from benchmarks.baselines import methods
from benchmarks.data import Prepared
from tests.support import attributes, random_case

METHODS = ["ARNGCE", "KDTree", "F2HARNRS", "FHARA", "EasiFFRA", "NRMAR", "NDEM", "CAR"]


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_baseline_gives_the_attributes_of_the_product(con, seed, name):
    case, method = random_case(seed, sizes=[60, 700]), getattr(methods, name)
    for cells in [*case.columns.values(), case.labels]:
        cells[:] = [cells[0] if cell is None else cell for cell in cells]
    case.load(con)
    delta = [0.15, 0.05, 0.4][seed % 3]
    baseline = method(Prepared.of(con.sql("FROM t").to_arrow_table()), delta)
    assert baseline.run() == attributes(con, delta=delta, **method.options)
    assert baseline.distances > 0 or name == "KDTree"
