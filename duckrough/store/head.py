"""A row of `__rough.heads`: a source's answer, and the rows and the stored state that it is for."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from duckrough.errors import RoughError

# A read-only file of format 3 is read as it is, so the JSON keeps the names that it had there.
_STORED_NAMES = {"manifest": "seal", "hash_version": "stamp"}


class Damaged(RoughError):
    def __init__(self) -> None:
        super().__init__("its stored state is gone or damaged; call rough_refresh")


def new_token() -> int:
    """Not DuckDB's `random`, which `setseed` repeats."""
    return secrets.randbits(62) + 1


@dataclass(frozen=True)
class Answer:
    decision: str | None = None
    attributes: list[str] = field(default_factory=list)
    # Of no attribute, of the first, of the first two, and so on.
    scores: list[float | None] = field(default_factory=list)
    full_score: float | None = None  # A selection has none.
    objects: int = 0
    batch: int = 0


@dataclass(frozen=True)
class Manifest:
    """Identifies what the other tables hold of a source."""

    revision: int = 0  # The token of the refresh that last changed it, or 0 if they hold nothing.
    checksums: list[int] = field(default_factory=list)  # Of objects and counts, or of pages.
    increments: int = 0  # Those appended to the counts since they were last added up.


@dataclass(frozen=True)
class Summary:
    answer: Answer = field(default_factory=Answer)
    manifest: Manifest = field(default_factory=Manifest)
    # The facts of the table at the last refresh. Without a `hash_version` they prove nothing.
    size: int = 0
    hash_version: str | None = None
    fingerprint: int | None = None
    layout: dict[str, Any] | None = None  # Of a reduct: its fit, and what may change that.
    # Of a reduct, so that a refresh needs no pass over all counts: `merits`, and `classes` by size.
    totals: dict[str, Any] | None = None
    # Of a selection: the rows that were inserted and deleted since its last test.
    untested: tuple[int, int] = (0, 0)

    def to_json(self) -> str:
        saved = {_STORED_NAMES.get(name, name): value for name, value in vars(self).items()}
        return json.dumps(saved, default=vars, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Summary":
        saved = json.loads(text)
        saved |= {name: saved.pop(stored) for name, stored in _STORED_NAMES.items()}
        parts = {"answer": Answer(**saved["answer"]), "manifest": Manifest(**saved["manifest"])}
        return cls(**saved | parts | {"untested": tuple(saved["untested"])})


@dataclass(frozen=True)
class Head:
    summary: Summary = field(default_factory=Summary)
    problem: str | None = None  # Why the last refresh could not be done.

    @classmethod
    def from_row(cls, row: Mapping[str, Any] | None) -> "Head | None":
        """None if it is missing or damaged."""
        try:
            return None if row is None else cls(Summary.from_json(row["summary"]), row["problem"])
        except (ValueError, KeyError, TypeError):
            return None

    def to_row(self) -> dict[str, Any]:
        return {
            "generation": self.summary.manifest.revision,
            "summary": self.summary.to_json(),
            "problem": self.problem,
        }
