"""What is stored about a tracked table besides its objects, and its form as JSON."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.options import Options, parse_options
from duckrough.table.attributes import Attribute, CategoricalAttribute, NumericAttribute
from duckrough.table.decision import ClassDecision
from duckrough.table.fit import Fit
from duckrough.table.number_text import NumberText
from duckrough.table.roles import Role
from duckrough.table.vocabulary import Vocabulary

FORMAT_VERSION = 1


@dataclass(frozen=True)
class State:
    fit: Fit
    types: dict[str, str]  # Of every column, at the last fold.
    fitted_objects: int
    reduct: list[str] = field(default_factory=list)
    # Of no attribute, of the first, of the first two, and so on.
    scores: list[float | None] = field(default_factory=list)
    full_score: float = 0.0
    batch: int = 0
    next_object_id: int = 1

    def to_json(self) -> str:
        decision = self.fit.decision
        assert isinstance(decision, ClassDecision)
        fit = {"decision": decision.name, "roles": self.fit.roles}
        attributes = [_attribute_to_json(item) for item in self.fit.attributes]
        saved = {"fit": fit | {"attributes": attributes}, "classes": _codes(decision.vocabulary)}
        return json.dumps(vars(self) | saved, default=vars)

    @classmethod
    def from_json(cls, text: str, options: Options) -> "State":
        saved = json.loads(text)
        fit, classes = saved.pop("fit"), _vocabulary(saved.pop("classes"))
        among_numbers = NumberText.read("", classes.words.drop_null()).all_numbers
        attributes = tuple(_attribute_from_json(**item) for item in fit["attributes"])
        roles = {name: Role(**role) for name, role in fit["roles"].items()}
        decision = ClassDecision(fit["decision"], among_numbers, classes)
        return cls(Fit(decision, roles, attributes, options), **saved)


def _codes(vocabulary: Vocabulary) -> dict[str, Any]:
    words = enumerate(vocabulary.words.to_pylist())
    return {"codes": {word: code for code, word in words if word}, "issued": len(vocabulary)}


def _vocabulary(saved: Mapping[str, Any]) -> Vocabulary:
    words = {code: word for word, code in saved["codes"].items()}
    return Vocabulary(pa.array(map(words.get, range(saved["issued"])), pa.large_string()))


def _attribute_to_json(attribute: Attribute) -> dict[str, Any]:
    if isinstance(attribute, CategoricalAttribute):
        return {
            "name": attribute.name,
            "vocabulary": _codes(attribute.vocabulary),
            "low": 0,
            "high": 0,
        }
    return vars(attribute) | {"vocabulary": None}


def _attribute_from_json(name: str, vocabulary: Any, **numeric: Any) -> Attribute:
    if vocabulary is None:
        return NumericAttribute(name, **numeric)
    return CategoricalAttribute(name, _vocabulary(vocabulary))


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
        return None if self.state_json is None else State.from_json(self.state_json, self.options)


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
