"""Random tables, and short ways to call the SQL functions."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from tests import naive

ROOT = Path(__file__).parent.parent
REFERENCE = (
    Path(os.environ["DUCKROUGH_REFERENCE"]) if os.environ.get("DUCKROUGH_REFERENCE") else None
)
needs_reference = pytest.mark.skipif(REFERENCE is None, reason="DUCKROUGH_REFERENCE is not set")


def expected_cases(group):
    if REFERENCE is None:
        return []
    return json.loads((REFERENCE / "expected.json").read_text())[group]["cases"]


def data_path(name):
    return str(REFERENCE / "data" / f"{name}.parquet")


def call(con, function, source="t", **options):
    """The rows of a function, as dicts."""
    arguments = "".join(f', "{name}" := ${name}' for name in options)
    cursor = con.execute(
        f"FROM rough_{function}($source{arguments})", {"source": source, **options}
    )
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def column(rows, name):
    return [row[name] for row in rows]


def attributes(con, source="t", function="reduct", **options):
    return column(call(con, function, source, **options), "attribute")


def refusal(con, function="reduct", source="t", **options):
    """The message of a refused call, which must be one line."""
    with pytest.raises(duckdb.InvalidInputException) as caught:
        call(con, function, source, **options)
    message = str(caught.value)
    assert "\n" not in message
    assert "unexpectedly" not in message
    return message


def create(con, columns, name="t"):
    con.from_arrow(pa.table(columns)).create_view("arriving")
    con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM arriving; DROP VIEW arriving")


def create_sensors(con, name="t", rows=300):
    """The status follows from `a` and `b`. `twin` repeats `a`."""
    con.execute(
        f"""CREATE TABLE {name} AS
        SELECT range AS id, hash(range) % 1000 / 1000 AS a, 2 * a AS twin,
            hash(range + 1e6) % 1000 / 1000 AS b, if(a + b > 1, 'fault', 'ok') AS status
        FROM range({rows})"""
    )


@dataclass
class Case:
    columns: dict
    labels: list
    options: dict

    def load(self, con):
        create(con, {**self.columns, "class": self.labels})
        return naive.Table(self.columns, self.labels, **self.options)


def _random_column(random, labels, kind):
    size = len(labels)
    signal = random.random(labels.max() + 1)[labels] * random.choice([0, 1, 3])
    if kind == "category":
        return [
            f"w{code}"
            for code in (signal + random.random(size) * random.choice([2, 4, 90])).astype(int)
        ]
    if kind == "grid":  # Steps of 1/20, so many pairs lie exactly at delta.
        cells = np.clip(np.round(4 * signal + 14 * random.random(size)), 0, 20)
        cells[:2] = 0, 20
        return cells.astype(int).tolist()
    noise = random.standard_cauchy(size) if kind == "spiky" else random.normal(size=size)
    return (signal + noise / 2).tolist()


def random_case(seed, sizes=(30, 70, 200)):
    random = np.random.default_rng(seed)
    size = int(random.choice(sizes))
    labels = random.integers(0, random.choice([2, 2, 3, 7, min(size // 4, 40)]), size)
    labels[:2] = 0, 1
    kinds = [["normal"], ["grid"], ["category"], ["normal", "grid", "spiky", "category"]][seed % 4]
    columns = {
        f"c{index}": _random_column(random, labels, random.choice(kinds))
        for index in range(random.integers(2, 8))
    }
    labels = [f"k{label}" for label in labels]
    if random.random() < 0.5:
        for cells in [*columns.values(), labels]:
            for row in np.flatnonzero(random.random(size - 2) < random.choice([0, 0.02, 0.1])):
                cells[row + 2] = None
    duplicates = random.integers(0, size, random.choice([1, size // 4]))
    for cells in [*columns.values(), labels]:
        cells += [cells[row] for row in duplicates]
    options = {
        "delta": float(random.choice([0, 1e-7, 0.05, 0.15, 0.15, 0.15, 0.25, 0.25, 0.5, 1, 1e6])),
        "metric": str(random.choice(["euclidean", "euclidean", "manhattan", "chebyshev"])),
        "scale": str(random.choice(["minmax", "minmax", "rank", "none"])),
        "missing": str(random.choice(["value", "match", "match", "drop"])),
    }
    if options["scale"] != "none" and random.random() < 0.1:
        options["bins"] = int(random.integers(2, 6))
    return Case(columns, labels, options)
