"""`SET default_order` turns every ORDER BY that does not say its direction."""

import re

import pytest

from tests.support import ROOT, call, create_sensors

_TERM_ENDS = re.compile(r"[(),;]|\"\"\"|\b(?:LIMIT|OFFSET|ROWS|RANGE)\b|$")


def undirected(text):
    """The terms of all ORDER BY clauses that end neither in ASC nor in DESC."""
    for clause in re.finditer(r"(?i)\bORDER\s+BY\b", text):
        start, depth = clause.end(), 0
        for end in _TERM_ENDS.finditer(text, start):
            depth += (end[0] == "(") - (end[0] == ")")
            if depth < 0 or (depth == 0 and end[0] != ")"):
                term = text[start : end.start()]
                # Python goes on after the SQL, so there the first line has to say it.
                if not re.search(r"\b(ASC|DESC)\b", term.strip().partition("\n")[0]):
                    yield term.strip()
                if end[0] != "," or re.search(r"(ASC|DESC)\s*[\"'\n]", term):
                    break
                start = end.end()


def test_the_scan_finds_what_lacks_a_direction():
    assert list(undirected("list(a ORDER BY f(b, c), d DESC) order by e ASC, g LIMIT 1")) == [
        "f(b, c)",
        "g",
    ]
    assert list(undirected('run("FROM t ORDER BY a ASC", [b])')) == []


def test_every_order_by_says_its_direction():
    paths = [*(ROOT / "duckrough").rglob("*.py"), *(ROOT / "sql").rglob("*.sql")]
    found = {path.name: list(undirected(path.read_text(encoding="utf-8"))) for path in paths}
    assert {name: terms for name, terms in found.items() if terms} == {}


@pytest.mark.parametrize("method", ["reduct", "select"])
def test_the_default_order_changes_no_tracked_answer(fresh, method):
    create_sensors(fresh)
    call(fresh, "track", method=method)
    before = call(fresh, "current")
    fresh.execute("SET default_order = 'DESC'")
    assert call(fresh, "current") == before
    assert call(fresh, "refresh")[0]["note"] == "Nothing has changed."
    call(fresh, "rebuild")
    assert call(fresh, "current") == [row | {"batch": 2} for row in before]
