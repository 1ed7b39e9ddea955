"""The row labels that pandas and R save, where the column's name alone does not prove it."""

import re
from itertools import takewhile

import numpy as np
import pyarrow as pa

from duckrough.table.columns import Column
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.source import Source

# Each with a column that shows it to be one of a series, as X is beside Y.
_INDEX_NAMES = {"index": "", "rn": "", "X": "Y", "V1": "V2"}


def unnamed_index(source: Source) -> set[str]:
    """The leading columns with a blank in the header, which DuckDB calls column0, column1..."""
    blank = [column for column in source.columns if re.fullmatch(r"column\d+", column.name)]
    leading = takewhile(
        lambda pair: pair[1].name == f"column{pair[0]:0{len(pair[1].name[6:])}}", enumerate(blank)
    )
    index = [column for _, column in leading]
    # A file without a header has such names too, and its user may have renamed a few.
    if len(source.columns) - len(blank) <= len(index):
        return set()
    return {column.name for column in index if not pa.types.is_floating(column.cells.type)}


def is_named_index(column: Column, source: Source) -> bool:
    """Under a name that `reset_index`, `read.csv` or data.table gives, but data may have too."""
    name = re.sub(r"^X\.\d$", "X", column.name)
    if name not in _INDEX_NAMES or source.find(_INDEX_NAMES[name]) is not None:
        return False
    if column.kind != "number" or len(column) < FEWEST_TO_JUDGE:
        return False
    numbers = column.numbers()
    return bool(
        ((numbers % 1 == 0) & (numbers >= 0)).all() and len(np.unique(numbers)) == len(numbers)
    )
