"""All reducts, cheapest first."""

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    MEASURE_OPTIONS,
    accepting,
    function,
    measure_among,
    variant,
)
from duckrough.options import COUNT_MEASURES, Kind
from duckrough.table.fitting import kept_attributes

_BETA = variant(
    "beta",
    kind=Kind("1 (rough_reduct takes less)", lambda value: 1.0 if value == 1 else None, float),
)


@function(
    "All minimal sets of attributes that tell the classes apart as all do, cheapest first.",
    "rows",
    accepting(
        f"{MEASURE_OPTIONS} keep costs max_reducts max_seconds",
        measure_among(*COUNT_MEASURES),
        _BETA,
    ),
    "reduct BIGINT, attributes VARCHAR[], size BIGINT, cost DOUBLE, proven BOOLEAN, "
    "complete BOOLEAN",
    example="FROM rough_reducts('sensors', max_reducts := 5)",
)
def reducts(request: Request) -> Columns:
    from duckrough.search.all_reducts.search import list_reducts

    analysis = request.analysis
    names, costs = analysis.table.names, analysis.costs
    keep = kept_attributes(request.source, analysis.fit, request.options)
    found = list_reducts(analysis.problem(), keep, [costs.get(name, 1.0) for name in names])
    sizes = found.sets.sum(axis=1)
    members = pa.array(names).take(np.nonzero(found.sets)[1])
    return {
        "reduct": np.arange(1, len(sizes) + 1),
        "attributes": pa.ListArray.from_arrays(np.append(0, sizes.cumsum()), members),
        "size": sizes,
        "cost": found.costs,
        "proven": found.proven,
        "complete": found.complete,
    }
