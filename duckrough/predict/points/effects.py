"""What a points model does, piece by piece, and why it gave a row its total."""

from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.predict.points.conditions import Conditions
from duckrough.predict.points.model import Points
from duckrough.runtime.arrays import Array
from duckrough.table.attributes import NumericAttribute
from duckrough.table.fit import Fit
from duckrough.table.target import Classes


class Effects:
    """`label` is the class that the points are for. None means the rarer of two, or else all."""

    def __init__(self, model: Points, fit: Fit, conditions: Conditions) -> None:
        self._model, self._fit = model, fit
        target = fit.decision.absent(0)
        self._decisions = target.names if isinstance(target, Classes) else [fit.decision.name]
        self._conditions = [conditions.of_term(term) for term in model.terms]
        names = ([fit.names[at] for at in term.attributes] for term in model.terms)
        self._names = [list(dict.fromkeys(own)) for own in names]
        self._starts = np.cumsum([0, *map(len, self._conditions)])
        self._all_conditions = pa.array(chain.from_iterable(self._conditions), pa.string())

    def _labels(self, label: int | None) -> list[int]:
        if label is None and self._model.link == "logit":
            return [self._model.rarer]
        return list(range(len(self._decisions))) if label is None else [label]

    def _of_class(self, totals: Array, label: int) -> Array:
        """Of two classes, the points for the first are those against the second."""
        if self._model.link == "logit":
            return totals[..., 0] if label else 0 - totals[..., 0]
        return totals[..., label]

    def pieces(self, label: int | None) -> list[dict[str, Any]]:
        """Blocks of the rows of `rough_effects`."""
        model, blocks = self._model, []
        for own in self._labels(label):
            shared = {"decision": self._decisions[own]}
            base = {"term": 0, "attributes": [[]], "condition": "true", "slope": 0.0}
            points = float(self._of_class(model.base, own))
            blocks.append(shared | base | {"points": points, "objects": round(model.objects)})
            importances = np.abs([self._of_class(term.importances, own) for term in model.terms])
            order = np.argsort(-importances, kind="stable")[: np.count_nonzero(importances)]
            for number, at in enumerate(order, 1):
                term = model.terms[at]
                slopes = self._of_class(term.slopes, own)
                # The model has large whole numbers less an offset, but people have them whole.
                first = self._fit.attributes[term.attributes[0]]
                offset = first.offset if isinstance(first, NumericAttribute) else 0
                blocks.append(
                    shared
                    | {"term": number, "attributes": [self._names[at]] * len(slopes)}
                    | {"condition": self._conditions[at], "importance": float(importances[at])}
                    | {"points": self._of_class(term.points, own) - slopes * float(offset)}
                    | {"slope": slopes + 0.0, "objects": np.rint(term.objects).astype(np.int64)}
                )
        return blocks

    def reasons(self, values: Array, label: int | None, most: int) -> tuple[Array, dict[str, Any]]:
        """The row of each reason, and the other columns of `rough_explain`."""
        model, size = self._model, values.shape[1]
        labels = np.full(size, self._labels(label)[0])
        if len(self._labels(label)) > 1:
            labels = model.totals(values).argmax(axis=1)
        totals, signs = (0 * labels, 2 * labels - 1) if model.link == "logit" else (labels, 1)
        pieces = np.zeros((len(model.terms), size), np.int64)
        points = np.zeros(pieces.shape)
        for at, term in enumerate(model.terms):
            own = pieces[at] = term.pieces_of(values)
            cells = np.nan_to_num(values[term.attributes[0]])
            points[at] = signs * (term.points[own, totals] + term.slopes[own, totals] * cells)
        order = np.argsort(-np.abs(points.T), axis=1, kind="stable")[:, :most]
        rows, terms = np.repeat(np.arange(size), order.shape[1]), order.ravel()
        return rows, {
            "reason": np.tile(np.arange(1, order.shape[1] + 1), size),
            "attributes": pa.array(self._names, pa.list_(pa.string())).take(terms),
            "condition": self._all_conditions.take(self._starts[terms] + pieces[terms, rows]),
            "points": points[terms, rows],
            "decision": pa.array(self._decisions, pa.string()).take(labels[rows]),
        }
