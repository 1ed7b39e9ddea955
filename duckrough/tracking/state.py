"""What is stored about a tracked table besides its objects, and its form as JSON."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from duckrough.errors import RoughError
from duckrough.options import Options, parse_options
from duckrough.table.fitting import Fit
from duckrough.table.roles import Role
from duckrough.table.scaling import Attribute, Vocabulary

FORMAT_VERSION = 1


@dataclass
class State:
    fit: Fit
    types: dict[str, str]  # Of every column, at the last fold.
    classes: Vocabulary
    fitted_objects: int
    reduct: list[str] = field(default_factory=list)
    # Of no attribute, of the first, of the first two, and so on.
    scores: list[float | None] = field(default_factory=list)
    full_score: float = 0.0
    batch: int = 0
    next_object_id: int = 1

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "State":
        saved = json.loads(text)
        fit = saved["fit"]
        attributes = [
            Attribute(
                **item | {"vocabulary": item["vocabulary"] and Vocabulary(**item["vocabulary"])}
            )
            for item in fit["attributes"]
        ]
        roles = {name: Role(**role) for name, role in fit["roles"].items()}
        return cls(
            **saved
            | {
                "fit": Fit(fit["decision"], roles, attributes),
                "classes": Vocabulary(**saved["classes"]),
            }
        )


@dataclass(frozen=True)
class Entry:
    """A row of `rough.tracked_tables`."""

    table_id: int
    options: Options
    options_json: str
    state_json: str | None
    problem: str | None

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Entry":
        refuse_newer_format(row["format_version"])
        options = parse_options(json.loads(row["options"]))
        return cls(row["table_id"], options, row["options"], row["state"], row["problem"])

    def state(self) -> State | None:
        """A new copy each time, since a fold changes it."""
        return None if self.state_json is None else State.from_json(self.state_json)


def options_to_json(options: Options, names: list[str]) -> str:
    return json.dumps(
        {name: value for name, value in asdict(options).items() if name in names},
        ensure_ascii=False,
    )


def refuse_newer_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise RoughError(
            f"the tracking data has format version {version}, and this duckrough reads version "
            f"{FORMAT_VERSION}; upgrade duckrough"
        )
