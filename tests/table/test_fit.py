"""A fit is a value: it encodes later tables, and is changed by none."""

import pickle
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from duckrough import RoughError
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.sql.scratch import typed_cells
from duckrough.table.columns import Column
from duckrough.table.fitting import decision_table
from duckrough.table.source import Source
from duckrough.table.vocabulary import Vocabulary

FIRST = {"x": [10, 20, 20, 50], "kind": ["r", "q", "r", "q"], "class": ["b", "c", "b", "c"]}


def source(columns):
    return Source([Column(name, *typed_cells(pa.array(cells))) for name, cells in columns.items()])


def fitted(columns=FIRST, **options):
    return decision_table(source(columns), Options(**options)).fit


@pytest.mark.parametrize("scale", ["minmax", "rank"])
def test_encoding_changes_nothing(scale):
    fit = fitted(scale=scale)
    before, saved = fit.encode(source(FIRST)).table, pickle.dumps(fit)
    later = source({"x": [0, 99], "kind": ["a", "q"], "class": ["a", "c"]})
    fit.encode(later), fit.extended(later)
    assert pickle.dumps(fit) == saved
    for same in (fit, fit.extended(later), pickle.loads(saved)):
        after = same.encode(source(FIRST)).table
        assert after.values.tolist() == before.values.tolist()
        assert after.labels.tolist() == before.labels.tolist() == [0, 1, 0, 1]


def test_later_rows_have_the_fitted_ranges_ranks_and_codes():
    later = source({"KIND": ["z", "r", "a", None], "spare": [1] * 4, "x": [0, 35, 90, None]})
    table = fitted().encode_rows(later)
    np.testing.assert_array_equal(table.values, [[-0.25, 0.625, 2, np.nan], [3, 1, 2, np.nan]])
    assert (table.target.is_known.any(), table.classes) == (False, ["b", "c"])
    ranked = fitted(scale="rank").encode_rows(later)
    np.testing.assert_array_equal(ranked.values[0], [0, 0.75, 1, np.nan])


def test_extending_keeps_the_codes_that_encoding_gave():
    fit, later = fitted(), source({"x": [1, 2], "kind": ["z", "a"], "class": ["a", "c"]})
    for same in (fit, fit.extended(later)):
        table = same.encode(later).table
        assert (table.values[1].tolist(), table.labels.tolist()) == ([3, 2], [2, 1])
        assert table.classes == ["b", "c", "a"]


def test_a_missing_column_is_named():
    with pytest.raises(RoughError, match="no column 'kind'"):
        fitted().encode_rows(source({"x": [1]}))


def test_the_decimal_mark_is_that_of_the_fit():
    points, commas = (
        fitted({"x": ["0", text], "class": [0, 1]}, scale="none") for text in ("2.5", "2,5")
    )
    later = source({"x": ["1.250"]})
    assert [fit.encode_rows(later).values.item() for fit in (points, commas)] == [1.25, 1250]
    with pytest.raises(RoughError, match=r"'x' mixes decimal points and commas, as in '2,25'"):
        points.encode_rows(source({"x": ["2,25"]}))


def test_a_number_as_the_target_needs_no_more_tiles_than_one_class():
    rows = source({"x": np.arange(3000) % 77, "price": np.arange(3000) / 7})
    table = decision_table(rows, Options(decision="price", decision_kind="number")).table
    assert table.target.values[7] == 1
    with Workers() as workers:
        assert len(make_tiles(Space(table, 0.1, "euclidean", workers), [0]).sizes) == 94


def test_text_is_no_number():
    with pytest.raises(RoughError, match="does not hold numbers"):
        fitted(decision_kind="number")


def test_white_space_round_a_word_counts_only_for_a_fit_that_has_stored_it():
    rows = source({"kind": ["r", "r\t", "\u00a0q", "q"], "class": ["b", "b\t", "c\r", "c"]})
    fit = decision_table(rows, Options()).fit
    table = fit.encode(rows).table
    assert (table.values[0].tolist(), table.classes) == ([1, 1, 0, 0], ["b", "c"])

    def stored(part, *words):
        return replace(part, vocabulary=Vocabulary(pa.array(words, pa.large_string())))

    attribute = stored(fit.attributes[0], "q", "r", "r\t")
    fit = replace(fit, decision=stored(fit.decision, "b", "b\t", "c"), attributes=(attribute,))
    table = fit.encode(rows).table
    assert (table.values[0].tolist(), table.labels.tolist()) == ([1, 2, 0, 0], [0, 1, 2, 2])
