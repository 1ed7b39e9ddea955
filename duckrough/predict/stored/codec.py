"""A model as bytes: a ZIP of one JSON document and its arrays. Reading it runs no stored code.

The names here are the storage format. A new field needs a default under which older models answer
as before.
"""

import json
import math
from collections.abc import Mapping
from io import BytesIO
from typing import Any, TypeAlias, get_args

import numpy as np
import pyarrow as pa

from duckrough.conditions.rule import Comparison, Operator
from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.blend import Blend
from duckrough.predict.neighbors.model import NeighborModel
from duckrough.predict.neighbors.votes import Votes
from duckrough.predict.points.model import Clause, Points, Term
from duckrough.predict.prediction import Predictor
from duckrough.predict.standardizer import Scale, Standardizer
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import Profile
from duckrough.table.codec import fit_from_json, fit_to_json, vocabularies
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.target import Classes, Numbers
from duckrough.table.vocabulary import Vocabulary

VERSION = 4  # The storage format in which models last changed.

Saved: TypeAlias = dict[str, Any]
Kinds: TypeAlias = Mapping[str, tuple[Any, str]]  # By its stored name: a class, and its fields.

MODEL_KINDS: Kinds = {
    "model": (Model, "predictors types tidy names profiles date_formats key coverage"),
    "predictor": (Predictor, "fit model calibration may_miss class_numbers"),
    "calibration": (Calibration, "scores held"),
    "points": (Points, "link base terms objects ends rarer"),
    "term": (Term, "attributes pieces points slopes objects importances is_list"),
    "clause": (Clause, "attribute comparisons or_missing"),
    "comparison": (Comparison, "attribute operator cut codes"),
    "neighbors": (
        NeighborModel,
        "standardize known weights trend decide shares scale ends residuals is_trend_standardized",
    ),
    "standardizer": (Standardizer, "least most middles spreads deviations"),
    "rows": (DecisionTable, "names values categorical origins target match_missing"),
    "classes": (Classes, "labels names"),
    "numbers": (Numbers, "values"),
    "votes": (Votes, "factors biases"),
    "blend": (Blend, "factors usual_spread"),
    "scale": (Scale, "origin unit"),
    "profile": (
        Profile,
        "attribute missing most_missing most_unseen longest_run is_series sizes quantiles common "
        "shares most_other most_small most_large",
    ),
}


def packed(document: Saved) -> bytes:
    """The arrays share one member of the ZIP, since a wide table's model has thousands of them."""
    arrays, file = BytesIO(), BytesIO()

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        label = " ".join(map(str, [arrays.tell(), value.dtype.str, *value.shape]))
        arrays.write(value.tobytes())
        return {"array": label}

    text = json.dumps(document, default=plain).encode()
    np.savez(file, json=np.frombuffer(text, "u1"), arrays=np.frombuffer(arrays.getbuffer(), "u1"))
    return file.getvalue()


def unpacked(data: bytes) -> Saved:
    with np.load(BytesIO(data), allow_pickle=False) as file:
        arrays = file.get("arrays")

        def with_arrays(saved: Saved) -> Any:
            if saved.keys() != {"array"} or not isinstance(saved["array"], str):
                return saved
            if arrays is None:  # Format 3 has a member for each.
                return file[saved["array"]]
            start, dtype, *sides = saved["array"].split()
            shape = list(map(int, sides))
            return np.frombuffer(arrays, dtype, math.prod(shape), int(start)).reshape(shape).copy()

        return dict(json.loads(file["json"].tobytes(), object_hook=with_arrays))


def to_bytes(model: Model) -> bytes:
    return packed({"version": VERSION, "model": as_data(model, MODEL_KINDS)})


def as_data(value: Any, kinds: Kinds) -> Any:
    """Whatever is no list, array or single value becomes {its kind: its content}."""
    by_class = {own: (kind, fields.split()) for kind, (own, fields) in kinds.items()}

    def data(value: Any) -> Any:
        if type(value) in by_class:
            kind, fields = by_class[type(value)]
            return {kind: {name: data(getattr(value, name)) for name in fields}}
        match value:
            case Fit():
                return {"fit": _saved_fit(value)}
            case pa.Array():
                return {"words": value.to_pylist()}
            case Mapping():
                return {"pairs": [[key, data(item)] for key, item in value.items()]}
            case tuple():
                return {"tuple": list(map(data, value))}
        return list(map(data, value)) if isinstance(value, list) else value

    return data(value)


def from_data(saved: Any, kinds: Kinds) -> Any:
    if not isinstance(saved, dict):
        return [from_data(item, kinds) for item in saved] if isinstance(saved, list) else saved
    ((kind, content),) = saved.items()
    match kind:
        case "fit":
            return loaded_fit(content)
        case "words":
            return pa.array(content, pa.large_string())
        case "pairs" | "tuple":
            return (dict if kind == "pairs" else tuple)(from_data(content, kinds))
    fields = {name: from_data(item, kinds) for name, item in content.items()}
    return loaded_comparison(fields) if kind == "comparison" else kinds[kind][0](**fields)


def _saved_fit(fit: Fit) -> Saved:
    words = {name: known.words.to_pylist() for name, known in vocabularies(fit).items()}
    options = {name: getattr(fit.options, name) for name in ("scale", "bins", "missing")}
    return fit_to_json(fit) | {"words": words, "options": options}


def loaded_fit(saved: Saved) -> Fit:
    words = {
        name: Vocabulary(pa.array(known, pa.large_string()))
        for name, known in saved["words"].items()
    }
    return fit_from_json(saved, words, Options(**saved["options"]))


def loaded_comparison(saved: Saved) -> Comparison:
    """Its parts go into SQL, so each is made the number or the operator that it should be."""
    if saved["operator"] not in get_args(Operator):
        raise RoughError("the model is damaged, as it has an unknown comparison; fit it again")
    codes = tuple(map(int, saved["codes"]))
    return Comparison(saved["attribute"], saved["operator"], float(saved["cut"]), codes)
