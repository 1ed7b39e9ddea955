"""A model as bytes: a ZIP of one JSON document and its arrays. Reading it runs no stored code.

The names here are the storage format. A new field needs a default under which older models answer
as before.
"""

import json
import math
from io import BytesIO
from typing import Any

import numpy as np

from duckrough.conditions.rule import Comparison
from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.blend import Blend
from duckrough.predict.neighbors.model import NeighborModel
from duckrough.predict.neighbors.votes import Votes
from duckrough.predict.points.model import Clause, Points, Term
from duckrough.predict.prediction import Predictor
from duckrough.predict.standardizer import Scale, Standardizer
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import Profile
from duckrough.table.codec import Kinds, Saved, as_data
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes, Numbers

VERSION = 4  # The storage format in which models last changed.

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
