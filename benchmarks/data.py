"""The tables that benchmarks run on."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from duckrough.runtime.arrays import Array


def reference_path(name: str) -> Path | None:
    folder = os.environ.get("DUCKROUGH_REFERENCE")
    return None if folder is None else Path(folder) / "data" / f"{name}.parquet"


def available(names: list[str]) -> list[str]:
    """Leave out the public data sets if DUCKROUGH_REFERENCE does not lead to them."""
    found = [name for name in names if name[0].isdigit() or reference_path(name) is not None]
    if found != names:
        print("DUCKROUGH_REFERENCE is not set, so the public data sets are left out.\n")
    return found


def synthetic(rows: int, columns: int) -> pa.Table:
    from sklearn.datasets import make_classification

    third = columns // 3
    values, labels = make_classification(
        rows, columns, n_informative=third, n_redundant=third, flip_y=0.01, random_state=0
    )
    return from_arrays(values, labels)


def from_arrays(values: Array, labels: Array) -> pa.Table:
    return pa.table(
        {f"x{index}": column for index, column in enumerate(values.T)} | {"class": labels}
    )


def load(name: str) -> pa.Table:
    """A size such as 30000x18, a Parquet file, or a public data set. The class comes last."""
    if size := re.fullmatch(r"(\d+)x(\d+)", name):
        return synthetic(int(size[1]), int(size[2]))
    return pq.read_table(name if name.endswith(".parquet") else reference_path(name))


@dataclass(frozen=True)
class Prepared:
    """A table as the baselines take it. It is prepared apart from the product, and not timed."""

    names: list[str]
    values: Array  # [attribute, object]. Numbers are scaled to [0, 1], and categories lie 2 apart.
    labels: Array

    @classmethod
    def of(cls, table: pa.Table) -> "Prepared":
        columns = {}
        for name in table.column_names[:-1]:
            cells = table[name].to_numpy(zero_copy_only=False)
            if table[name].null_count:
                raise SystemExit(f"The baselines take no missing values, and {name} has some.")
            distinct, codes = np.unique(cells, return_inverse=True)
            if len(distinct) > 1 and cells.dtype.kind in "OUb":
                columns[name] = 2.0 * codes
            elif len(distinct) > 1:
                columns[name] = (cells - distinct[0]) / (distinct[-1] - distinct[0])
        labels = np.unique(table.columns[-1].to_numpy(zero_copy_only=False), return_inverse=True)[1]
        return cls(list(columns), np.array(list(columns.values()), float), labels.astype(np.int64))

    def take(self, objects: Array) -> "Prepared":
        return Prepared(self.names, self.values.take(objects, axis=1), self.labels[objects])

    def to_arrow(self) -> pa.Table:
        return pa.table(dict(zip(self.names, self.values, strict=True)) | {"class": self.labels})

    def shuffled(self, seed: int = 0) -> "Prepared":
        return self.take(np.random.default_rng(seed).permutation(len(self.labels)))
