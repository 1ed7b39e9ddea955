"""Which column is the decision, and whether it is classes or a number."""

import pytest

from duckrough.table.decision import is_identifier_name

SAVED_INDEXES = [
    *("__index_level_0__", "Unnamed: 0", "Unnamed: 0.1", "level_0"),
    *("row.names", "rownames", "row_names", "...1"),
]


@pytest.mark.parametrize("name", SAVED_INDEXES)
def test_a_saved_index_is_an_identifier(name):
    assert is_identifier_name(name)


@pytest.mark.parametrize("name", ["level", "level_1", "sea_level_0", "names", "x..1", "unnamed"])
def test_a_similar_name_is_not(name):
    assert not is_identifier_name(name)
