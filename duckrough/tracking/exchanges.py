"""The exchanges of running queries, and the outcomes of their refreshes."""

from collections.abc import Mapping
from typing import Any, cast

from duckrough.errors import RoughError
from duckrough.runtime.parking import Parking
from duckrough.store.entry import Entry
from duckrough.store.head import Damaged, Head, new_token
from duckrough.store.tables import Store
from duckrough.tracking.delivery import Facts
from duckrough.tracking.exchange import Exchange
from duckrough.tracking.freshness import Read
from duckrough.tracking.reduct.write import ReductWrite
from duckrough.tracking.selection import SelectionWrite
from duckrough.tracking.statements import Statements
from duckrough.tracking.write import Outcome, Purpose

NOT_CURRENT = (
    "a tracked table can be written only while its database is the current one; USE it first"
)

# An error stands for an exchange that could not be opened, and None for one with nothing to do.
exchanges: Parking[Exchange | RoughError | None] = Parking()
outcomes: Parking[Outcome | None] = Parking()  # By token. None until the refresh is done.


def open_exchange(purpose: str, sent: Mapping[str, Any]) -> Exchange | None:
    """`purpose` is that of a write, or the name of a function that reads."""
    token = sent["token"]
    if sent["entry"] is None:
        raise RoughError(NOT_CURRENT if purpose == "trigger" else "the source is no longer tracked")
    entry = Entry.from_row(sent["entry"])
    head, facts = Head.from_row(sent["head"]), Facts.of(sent)
    if head is None:
        raise Damaged
    if token is None:
        return Read(entry, head, facts, purpose)
    # Under a user's row trigger, DuckDB runs each of ours once for every row. One refresh does all.
    if not outcomes.claim(token, None):
        return None
    write = SelectionWrite if entry.options.method == "select" else ReductWrite
    return write(entry, head, facts, cast(Purpose, purpose), token)


def outcome_of(token: int) -> Outcome:
    outcome = outcomes.get(token)
    assert outcome is not None
    return outcome


def run_refresh(store: Store, statements: Statements, head: Head, purpose: Purpose) -> Outcome:
    """A command's refresh. If nothing has changed it writes nothing, and so cannot conflict."""
    token, table_id = new_token(), statements.entry.table_id
    try:
        store.connection.execute(statements.refresh(purpose, str(token), {})).fetchall()
        outcome = outcome_of(token)
    finally:
        outcomes.drop(token)
    if outcome.head != head:
        store.update_head(table_id, outcome.head)
        store.discard(table_id, outcome.removed)
        store.add(table_id, outcome.added)
    return outcome
