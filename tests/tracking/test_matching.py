"""Matching as multisets, whether or not the rows kept their order."""

from collections import Counter

import numpy as np
import pytest

from duckrough.tracking.reduct.matching import UNMATCHED, match_rows


@pytest.mark.parametrize("changed", [0, 0.2, 1])
@pytest.mark.parametrize("size", [1, 150, 200, 260])
def test_each_stored_row_is_matched_once_if_it_can_be(size, changed):
    random = np.random.default_rng(size)
    stored, guesses = random.integers(0, 5, (200, 3)).astype(np.uint64), random.permutation(200)
    current = random.integers(0, 5, (size, 3)).astype(np.uint64)
    kept = np.flatnonzero(random.random(min(size, 200)) >= changed)
    current[kept] = stored[guesses[kept]]
    matches = match_rows(current, stored, guesses)
    found = matches != UNMATCHED
    assert (current[found] == stored[matches[found]]).all()
    common = Counter(map(tuple, current)) & Counter(map(tuple, stored))
    assert len(set(matches[found])) == found.sum() == common.total()
