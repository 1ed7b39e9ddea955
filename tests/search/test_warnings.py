from itertools import permutations

import numpy as np
import pytest

from duckrough.search import warnings
from duckrough.search.warnings import NO_SIGN
from tests.support import call, create


def warned(con, columns, labels):
    create(con, columns | {"class": labels})
    return {row["attribute"]: row["warning"] for row in call(con, "reduct", keep=list(columns))}


def test_noise_is_named_but_not_the_sides_of_an_either_or(con):
    random = np.random.default_rng(0)
    a, b, noise, gaps = random.random((4, 400))
    shop = [f"s{own}" for own in random.integers(150, size=400)]
    labels = (a > 0.5) ^ (b > 0.5)
    columns = {"a": a, "b": np.where(b > 0.5, "up", "down"), "noise": noise, "shop": shop}
    found = warned(con, columns | {"gaps": np.where(labels & (gaps < 0.3), np.nan, gaps)}, labels)
    assert found == {"a": None, "b": None, "noise": NO_SIGN, "shop": NO_SIGN, "gaps": None}


def test_a_flag_that_is_nearly_always_set_can_tell(con):
    flag = (np.arange(300) % 20 > 0) * 1
    assert warned(con, {"flag": flag}, flag) == {"flag": None}


def test_a_near_repeat_names_the_earlier_attribute(con):
    random = np.random.default_rng(0)
    c, other = random.random((2, 1500))
    kind = (c * 4).astype(int)
    spike = np.arange(1500) == 0
    columns = {"c": c + 1e4 * spike, "f": (32 - 18 * c).round(), "loose": c + other + 1e4 * spike}
    columns |= {"kind": np.array(list("abcd"))[kind], "word": np.array(list("zyxw"))[kind]}
    assert warned(con, columns, c > 0.5) == {
        "c": None,
        "f": "it nearly repeats c",
        "loose": None,
        "kind": None,
        "word": "it nearly repeats kind",
    }


def test_the_moments_are_those_of_all_shuffles(monkeypatch):
    seen = []
    monkeypatch.setattr(warnings, "_tail", lambda *moments: seen.append(moments) or 1)
    codes = np.array([0, 0, 0, 1, 1, 2])
    for labels in permutations([0, 0, 0, 0, 1, 2]):
        warnings._tails(warnings._counts(codes, np.array(labels), 3, [np.zeros(6, "u1")], 99))
    statistics = np.array(seen)[:, 0]
    assert seen[0][1:] == pytest.approx((statistics.mean(), statistics.var()))


def test_noise_seldom_passes_beside_a_rare_class():
    random, labels = np.random.default_rng(0), (np.arange(500) < 5) * 1
    whole = [np.zeros(500, "u1")]
    tables = (warnings._counts(random.zipf(2, 500) % 40, labels, 2, whole, 99) for _ in range(400))
    tests = (warnings._tails(own)[0] < 0.01 for own in tables)
    assert sum(tests) <= 16
