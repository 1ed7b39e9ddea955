import numpy as np
import pyarrow as pa
import pytest

from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.drift.watching import Watch, review, start
from duckrough.table.columns import Column
from duckrough.table.source import Source

TYPES = {"double": "DOUBLE", "int64": "BIGINT", "string": "VARCHAR", "bool": "BOOLEAN"}
WORKERS = Workers()


def source_of(table):
    return Source(
        [
            Column(item.name, TYPES[str(item.type)], table[item.name].combine_chunks())
            for item in table.schema
        ]
    )


def rows(size, causes="ab", seed=0, is_number=False):
    """The target follows the columns that `causes` names."""
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=size) for name in "abcde"}
    signal = sum(columns[name] for name in causes) + random.normal(size=size) / 2
    columns["site"] = random.choice(["north", "south", "west"], size)
    return pa.table(columns | {"target": signal if is_number else np.where(signal > 0, "y", "n")})


def follow(tables, **options):
    """The reviews of all tables but the first. The watch is stored in between."""
    arguments = Options(**options), "delta" in options, WORKERS
    watch, reviews = start(source_of(tables[0]), *arguments), []
    for table in tables[1:]:
        reviews.append(review(Watch.from_bytes(watch.to_bytes()), source_of(table), *arguments))
        if not (reviews[-1].is_drifted or reviews[-1].is_first):
            assert reviews[-1].watch.attributes == watch.attributes
        watch = reviews[-1].watch
        assert len(watch.scores) == len(watch.attributes) + 1
    return reviews


def windows(*parts, size=600, step=60):
    stream = pa.concat_tables(parts)
    return [stream.slice(first, size) for first in range(0, len(stream) - size + 1, step)]


def alerts(reviews):
    return [night for night, found in enumerate(reviews, 1) if found.is_drifted]


@pytest.mark.parametrize("is_number", [False, True])
def test_another_cause_is_told_and_the_old_ones_leave(is_number):
    reviews = follow(windows(rows(780, "ab", 0, is_number), rows(600, "c", 1, is_number)))
    assert alerts(reviews)[0] > 3
    assert any("c" in found.added and "'c'" in found.note for found in reviews[3:6])
    assert reviews[-1].watch.attributes == ["c"]


@pytest.mark.parametrize("is_number", [False, True])
def test_the_answer_ends_empty_if_nothing_predicts(is_number):
    reviews = follow(windows(rows(600, "ab", 0, is_number), rows(600, "", 1, is_number)))
    assert alerts(reviews)[0] <= 3
    assert reviews[-1].watch.attributes == []


def test_the_first_answer_is_no_alert():
    table = rows(400)
    one_class = table.filter(pa.array(np.array(table["target"]) == "y"))
    *waiting, first = follow(
        [table.slice(0, 0), table.slice(0, 1), table.slice(0, 30), one_class, table]
    )
    assert [(item.is_first, item.is_drifted, item.watch.attributes) for item in waiting] == [
        (False, False, [])
    ] * 3
    assert "too few rows" in waiting[0].note
    assert (first.is_first, first.is_drifted, sorted(first.added)) == (True, False, ["a", "b"])
    assert (first.watch.objects, first.watch.decision) == (400, "target")


def test_rows_that_cannot_be_judged_are_an_error():
    with pytest.raises(RoughError, match="too few rows"):
        follow([rows(300), rows(20)])
    with pytest.raises(RoughError, match="lost its decision, 'target'"):
        follow([rows(300), rows(300).drop_columns("target")])
