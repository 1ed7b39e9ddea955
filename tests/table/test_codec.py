"""A fit that went through JSON reads cells as it did before."""

import json
from inspect import signature

import numpy as np
import pytest

from duckrough.drift import monitor
from duckrough.errors import RoughError
from duckrough.table.codec import _FIT_KINDS, fit_from_json, fit_to_json, vocabularies
from tests.table.test_fit import fitted, source

FIRST = {
    "big": [2**60, 2**60 + 7, 2**60 + 9, 2**60 + 1],
    "written": ["1,5", "2,25", "3", None],
    "day": ["13/01/2024", "14/01/2024", "20/02/2024", "01/03/2024"],
    "kind": ["r", "q", "r", "q"],
    "y": ["1,5", "2,5", "1,5", "2,5"],
}
LATER = FIRST | {
    "written": ["1,500", "7", "0", "2,250"],
    "day": ["01/02/2024"] * 4,
    "kind": ["a", "r", None, "q"],
}


@pytest.mark.parametrize("kind", ["class", "number"])
@pytest.mark.parametrize("scale", ["minmax", "rank", "none"])
def test_a_stored_fit_reads_later_rows_alike(scale, kind):
    fit = fitted(FIRST, scale=scale, decision_kind=kind, attributes=tuple(FIRST)[:-1])
    loaded = fit_from_json(json.loads(json.dumps(fit_to_json(fit))), vocabularies(fit), fit.options)
    assert (loaded.decision, loaded.roles) == (fit.decision, fit.roles)
    before, after = (item.encode(source(LATER)).table for item in (fit, loaded))
    assert after.names == list(FIRST)[:-1]
    np.testing.assert_array_equal(after.values, before.values)
    np.testing.assert_array_equal(after.origins, before.origins)


def test_markers_and_white_space_are_stored():
    columns = {
        "x": [1, 2, 3, -999, -999],
        "kind": ["NA", "EU\u3000", "AS", "EU", "AS"],
        "y": [0, 1, 0, 1, 0],
    }
    fit = fitted(columns)
    loaded = fit_from_json(json.loads(json.dumps(fit_to_json(fit))), vocabularies(fit), fit.options)
    assert loaded.attributes == fit.attributes
    np.testing.assert_array_equal(
        loaded.read(source(columns)), [[1, 2, 3, np.nan, np.nan], [2, 1, 0, 1, 0]]
    )


def test_no_field_of_a_part_is_lost():
    for kind, stored in _FIT_KINDS.values():
        assert set(signature(kind).parameters) - {"vocabulary"} == set(stored.split())
    for kind, stored in monitor._KINDS.values():  # They include a model's.
        assert set(signature(kind).parameters) - {"blocks"} == set(stored.split())
        assert "kind" not in stored.split()  # That key names the class.


@pytest.mark.parametrize("field", ["offset", "decimal_mark", "part", "time_form"])
def test_a_field_that_goes_into_sql_cannot_be_any_text(field):
    fit = fitted(FIRST)
    saved = fit_to_json(fit)
    saved["attributes"] = [{"kind": "calendar", "name": "big", field: "1) + (2"}]
    with pytest.raises(RoughError, match="'big' is damaged"):
        fit_from_json(saved, {}, fit.options)
