"""A row of `__rough.heads`: a tracked table's answer, and the rows and the log that it is for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from duckrough.tracking.answer import Answer
from duckrough.tracking.log import Extent


@dataclass(frozen=True)
class Summary:
    answer: Answer = field(default_factory=Answer)
    log: Extent = field(default_factory=Extent)
    # The facts of the table at the last fold. Without a stamp they prove nothing.
    size: int = 0
    stamp: str | None = None
    fingerprint: int | None = None
    # Of a selection: the rows that were inserted and deleted since its last test.
    untested: tuple[int, int] = (0, 0)

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Summary":
        saved = json.loads(text)
        parts = {"answer": Answer(**saved["answer"]), "log": Extent(**saved["log"])}
        return cls(**saved | parts | {"untested": tuple(saved["untested"])})


@dataclass(frozen=True)
class Head:
    summary: Summary = field(default_factory=Summary)
    problem: str | None = None  # Why the last fold could not be done.

    @classmethod
    def from_row(cls, row: Mapping[str, Any] | None) -> "Head | None":
        """None if it is missing or damaged."""
        try:
            return None if row is None else cls(Summary.from_json(row["summary"]), row["problem"])
        except (ValueError, KeyError, TypeError):
            return None

    def to_row(self) -> dict[str, Any]:
        return {
            "generation": self.summary.log.generation,
            "summary": self.summary.to_json(),
            "problem": self.problem,
        }
