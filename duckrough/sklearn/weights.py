"""scikit-learn's `sample_weight`, as the option `weight`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import _check_sample_weight

from duckrough.options import Options
from duckrough.table.columns import Column
from duckrough.table.source import Source

_WEIGHT = "sample_weight (of fit)"


def with_sample_weight(source: Source, options: Options, given: Any) -> tuple[Source, Options]:
    if given is None:
        return source, options
    weights = _check_sample_weight(given, np.empty((source.size, 1)), dtype=float)
    column = Column(_WEIGHT, "DOUBLE", pa.array(weights))
    return Source([*source.columns, column]), replace(options, weight=_WEIGHT)
