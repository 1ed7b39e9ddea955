"""The visits of running queries, and the outcomes of their folds."""

import secrets
from collections.abc import Mapping
from typing import Any, cast

from duckrough.errors import RoughError
from duckrough.runtime.parking import Parking
from duckrough.tracking.delivery import Facts
from duckrough.tracking.entry import Entry
from duckrough.tracking.freshness import Read
from duckrough.tracking.head import Head
from duckrough.tracking.reduct.write import ReductWrite
from duckrough.tracking.selection import SelectionWrite
from duckrough.tracking.visit import Visit
from duckrough.tracking.write import Outcome, Purpose

NOT_CURRENT = (
    "a tracked table can be written only while its database is the current one; USE it first"
)
NO_HEAD = "the stored state of this tracked table is gone or damaged; call rough_refresh"

# A visit that could not be opened is its error. None has nothing to do.
visits: Parking[Visit | RoughError | None] = Parking()
outcomes: Parking[Outcome | None] = Parking()  # By token. None until the fold is done.


def new_token() -> int:
    """Not DuckDB's `random`, which `setseed` repeats."""
    return secrets.randbits(62) + 1


def open_visit(purpose: str, sent: Mapping[str, Any]) -> Visit | None:
    """`purpose` is that of a write, or the name of a function that reads."""
    token = sent["token"]
    if sent["entry"] is None:
        raise RoughError(NOT_CURRENT if purpose == "trigger" else "the source is no longer tracked")
    entry = Entry.from_row(sent["entry"])
    head, facts = Head.from_row(sent["head"]), Facts.of(sent)
    if head is None:
        raise RoughError(NO_HEAD)
    if token is None:
        return Read(entry, head, facts, purpose)
    # Under a user's row trigger, DuckDB runs each of ours once for every row. One fold does all.
    if not outcomes.claim(token, None):
        return None
    write = SelectionWrite if entry.options.method == "select" else ReductWrite
    return write(entry, head, facts, cast(Purpose, purpose), token)


def outcome_of(token: int) -> Outcome:
    outcome = outcomes.get(token)
    assert outcome is not None
    return outcome
