"""A model as bytes: a ZIP of one JSON document and NumPy arrays. Reading it runs no stored code.

The names here are the storage format. A new field needs a default under which older models answer
as before.
"""

import json
from io import BytesIO
from typing import Any, TypeAlias, get_args

import numpy as np
import pyarrow as pa

from duckrough.conditions.rule import Comparison, Operator
from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.blend import Blend
from duckrough.predict.neighbors.model import NeighborModel, Scale
from duckrough.predict.neighbors.votes import Votes
from duckrough.predict.points.model import Clause, Points, Term
from duckrough.predict.prediction import Predictor
from duckrough.predict.standardizer import Standardizer
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import Profile
from duckrough.table.codec import fit_from_json, fit_to_json, vocabularies
from duckrough.table.fit import Fit
from duckrough.table.target import Classes, Numbers
from duckrough.table.vocabulary import Vocabulary

VERSION = 4  # The storage format in which models last changed.

Saved: TypeAlias = dict[str, Any]

# The parts that are only numbers and arrays, with their fields in the order of the constructor.
_FIELDS: dict[Any, tuple[str, ...]] = {
    Calibration: ("scores", "held"),
    Standardizer: ("least", "most", "middles", "spreads", "deviations"),
    Scale: ("least", "most", "mean", "deviation"),
    Votes: ("factors", "biases"),
    Blend: ("factors", "usual_spread"),
    Profile: (
        "attribute",
        "missing",
        "most_missing",
        "most_unseen",
        "longest_run",
        "is_series",
        "sizes",
        "quantiles",
        "common",
        "shares",
        "most_other",
        "most_small",
        "most_large",
    ),
}


def packed(document: Saved) -> bytes:
    arrays: Saved = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := str(len(arrays))] = value
        return {"array": name}

    text = json.dumps(document, default=plain).encode()
    np.savez(file := BytesIO(), **arrays, json=np.frombuffer(text, "u1"))
    return file.getvalue()


def unpacked(data: bytes) -> Saved:
    with np.load(BytesIO(data), allow_pickle=False) as file:

        def with_arrays(saved: Saved) -> Any:
            is_array = saved.keys() == {"array"} and isinstance(saved["array"], str)
            return file[saved["array"]] if is_array else saved

        return dict(json.loads(file["json"].tobytes(), object_hook=with_arrays))


def to_bytes(model: Model) -> bytes:
    document = {
        "version": VERSION,
        "fit": _saved_fit(model.fit),
        "forms": [
            {"form": form, **_saved_predictor(own)} for form, own in model.predictors.items()
        ],
        "types": list(model.types.items()),
        "tidy": model.tidy,
        "names": model.names.to_pylist(),
        "profiles": list(map(saved_part, model.profiles)),
        "date_formats": list(model.date_formats.items()),
        "key": model.key,
        "coverage": model.coverage,
    }
    return packed(document)


def loaded_model(saved: Saved) -> Model:
    fit = loaded_fit(saved["fit"])
    return Model(
        {own["form"]: _loaded_predictor(own, fit) for own in saved["forms"]},
        dict(saved["types"]),
        saved["tidy"],
        pa.array(saved["names"], pa.large_string()),
        [loaded(Profile, own) for own in saved["profiles"]],
        dict(saved["date_formats"]),
        saved["key"],
        saved["coverage"],
    )


def saved_part(part: Any) -> Saved | None:
    return None if part is None else {name: getattr(part, name) for name in _FIELDS[type(part)]}


def loaded(kind: Any, saved: Saved | None) -> Any:
    return None if saved is None else kind(*(saved[name] for name in _FIELDS[kind]))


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


def _saved_predictor(predictor: Predictor) -> Saved:
    model = predictor.model
    return {
        "calibration": saved_part(predictor.calibration),
        "may_miss": predictor.may_miss,
        "class_numbers": predictor.class_numbers,
        "points": saved_points(model if isinstance(model, Points) else model.trend),
        "neighbors": None if isinstance(model, Points) else _saved_neighbors(model),
    }


def _loaded_predictor(saved: Saved, fit: Fit) -> Predictor:
    points = loaded_points(saved["points"])
    model = loaded_neighbors(saved["neighbors"], points, fit) if saved["neighbors"] else points
    calibration = loaded(Calibration, saved["calibration"])
    return Predictor(fit, model, calibration, saved["may_miss"], saved["class_numbers"])


def _saved_neighbors(model: NeighborModel) -> Saved:
    return {
        "standardize": saved_part(model.standardize),
        "values": model.known.values,
        "decisions": model.known.decisions,
        "weights": model.weights,
        "surprises": model.surprises,
        "decide": saved_part(model.decide),
        "scale": saved_part(model.scale),
        "shares": model.shares,
        "is_trend_standardized": model.is_trend_standardized,
    }


def loaded_neighbors(saved: Saved, trend: Points, fit: Fit) -> NeighborModel:
    scale, decisions = loaded(Scale, saved["scale"]), saved["decisions"]
    target = Numbers(decisions) if scale else Classes(decisions, fit.decision.absent(0).names)
    return NeighborModel(
        loaded(Standardizer, saved["standardize"]),
        fit.table_of(saved["values"], target),
        saved["weights"],
        trend,
        saved["surprises"],
        loaded(Blend if scale else Votes, saved["decide"]),
        scale,
        saved["shares"],
        saved["is_trend_standardized"],
    )


def saved_points(model: Points) -> Saved:
    def clause(own: Clause) -> Saved:
        tests = [
            {"operator": item.operator, "cut": item.cut, "codes": item.codes}
            for item in own.comparisons
        ]
        return {"attribute": own.attribute, "comparisons": tests, "or_missing": own.or_missing}

    terms = [
        {
            "attributes": term.attributes,
            "pieces": [list(map(clause, piece)) for piece in term.pieces],
            "points": term.points,
            "slopes": term.slopes,
            "objects": term.objects,
            "importances": term.importances,
            "is_list": term.is_list,
        }
        for term in model.terms
    ]
    return {
        "link": model.link,
        "base": model.base,
        "terms": terms,
        "objects": model.objects,
        "ends": model.ends,
        "rarer": model.rarer,
    }


def loaded_comparison(attribute: int, saved: Saved) -> Comparison:
    """Its parts go into SQL, so each is made the number or the operator that it should be."""
    if saved["operator"] not in get_args(Operator):
        raise RoughError("the model is damaged, as it has an unknown comparison; fit it again")
    codes = tuple(map(int, saved["codes"]))
    return Comparison(attribute, saved["operator"], float(saved["cut"]), codes)


def loaded_points(saved: Saved) -> Points:
    def clause(own: Saved) -> Clause:
        comparisons = (loaded_comparison(own["attribute"], item) for item in own["comparisons"])
        return Clause(own["attribute"], tuple(comparisons), own["or_missing"])

    terms = (
        Term(
            tuple(term["attributes"]),
            tuple(tuple(map(clause, piece)) for piece in term["pieces"]),
            *(term[name] for name in ("points", "slopes", "objects", "importances", "is_list")),
        )
        for term in saved["terms"]
    )
    ends = saved["ends"] and tuple(saved["ends"])
    return Points(
        saved["link"], saved["base"], tuple(terms), saved["objects"], ends, saved["rarer"]
    )
