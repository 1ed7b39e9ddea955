"""A model as bytes: a ZIP of one JSON document and NumPy arrays. Reading it runs no stored code.

A part is stored by its kind and the names of its fields, which are thus in the storage format.
A new field needs a default under which older models answer as before.
"""

import json
from dataclasses import fields, is_dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.conditions.phrase import Phrase
from duckrough.conditions.rule import Comparison, Rule
from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.predict.neighbors.blend import Blend
from duckrough.predict.neighbors.folds import Metric
from duckrough.predict.neighbors.model import Calibration, NeighborModel, Scale
from duckrough.predict.neighbors.trends import Terms, Trend
from duckrough.predict.neighbors.votes import Votes
from duckrough.predict.prediction import Predictor
from duckrough.predict.rules.model import RuleModel, Rules
from duckrough.predict.rules.scorecard import Scorecard, Step
from duckrough.predict.standardizer import Standardizer
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import Profile
from duckrough.table.blocks import Blocks
from duckrough.table.codec import fit_from_json, fit_to_json, vocabularies
from duckrough.table.date_text import formats_in_readers
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.target import Classes, Numbers
from duckrough.table.vocabulary import Vocabulary

VERSION = 4  # The storage format in which models last changed.

_KINDS: dict[str, Any] = {
    "blend": Blend,
    "blocks": Blocks,
    "calibration": Calibration,
    "classes": Classes,
    "comparison": Comparison,
    "metric": Metric,
    "model": Model,
    "neighbors": NeighborModel,
    "numbers": Numbers,
    "phrase": Phrase,
    "predictor": Predictor,
    "profile": Profile,
    "rule": Rule,
    "rule model": RuleModel,
    "rules": Rules,
    "scale": Scale,
    "scorecard": Scorecard,
    "standardizer": Standardizer,
    "step": Step,
    "table": DecisionTable,
    "terms": Terms,
    "trend": Trend,
    "votes": Votes,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


def to_bytes(model: object) -> bytes:
    arrays: dict[str, Any] = {}
    fits: list[Fit] = []

    def saved(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return list(map(saved, value))
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return {"array": name}
        if isinstance(value, pa.Array):
            return {"words": value.to_pylist()}
        if isinstance(value, dict):
            return {"pairs": [[saved(key), saved(item)] for key, item in value.items()]}
        if type(value) is tuple:
            return {"tuple": list(map(saved, value))}
        if isinstance(value, Fit):  # Several parts share one.
            fits.extend([value] * all(value is not fit for fit in fits))
            return {"fit": [value is fit for fit in fits].index(True)}
        names = [item.name for item in fields(value)] if is_dataclass(value) else value._fields
        return {_KIND_NAMES[type(value)]: {name: saved(getattr(value, name)) for name in names}}

    document = {"version": VERSION, "model": saved(model), "fits": list(map(_saved_fit, fits))}
    np.savez(file := BytesIO(), **arrays, json=np.frombuffer(json.dumps(document).encode(), "u1"))
    return file.getvalue()


def from_bytes(data: bytes) -> Any:
    with np.load(BytesIO(data), allow_pickle=False) as file:
        document = json.loads(file["json"].tobytes())
        if document["version"] > VERSION:
            raise RoughError(
                f"the model has format version {document['version']}, and this duckrough reads "
                f"versions up to {VERSION}; upgrade duckrough"
            )
        fits = list(map(_loaded_fit, document["fits"]))

        def loaded(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(loaded, value))
            if not isinstance(value, dict):
                return value
            ((kind, content),) = value.items()
            if kind == "array":
                return file[content]
            if kind == "fit":
                return fits[content]
            if kind == "words":
                return pa.array(content, pa.large_string())
            if kind in ("pairs", "tuple"):
                return dict(loaded(content)) if kind == "pairs" else tuple(loaded(content))
            parts = {name: loaded(item) for name, item in content.items()}
            if "date_readers" in parts:
                parts["date_formats"] = formats_in_readers(parts.pop("date_readers"))
            return _KINDS[kind](**parts)

        return loaded(document["model"])


def _saved_fit(fit: Fit) -> dict[str, Any]:
    words = {name: known.words.to_pylist() for name, known in vocabularies(fit).items()}
    options = {name: getattr(fit.options, name) for name in ("scale", "bins", "missing")}
    return fit_to_json(fit) | {"words": words, "options": options}


def _loaded_fit(saved: dict[str, Any]) -> Fit:
    words = {
        name: Vocabulary(pa.array(known, pa.large_string()))
        for name, known in saved["words"].items()
    }
    return fit_from_json(saved, words, Options(**saved["options"]))
