"""Migrates a model or a pickle of format 3, whose parts were stored by their classes' fields.

It had neighbours on two linear trends, a list of rules, and scorecards. Each becomes data of
today's shapes that gives the same answers.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.conditions.rule import Comparison, Rule
from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.blend import NEIGHBORS, SIZES, Blend
from duckrough.predict.neighbors.model import NeighborModel
from duckrough.predict.neighbors.votes import Votes, ordered_means
from duckrough.predict.points.model import Clause, Link, Piece, Points, Term
from duckrough.predict.points.pieces import between
from duckrough.predict.prediction import Predictor
from duckrough.predict.rules.model import Rules
from duckrough.predict.standardizer import Scale, Standardizer
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import Profile
from duckrough.runtime.arrays import Array
from duckrough.table.attributes import NumericAttribute
from duckrough.table.codec import Saved, loaded_fit
from duckrough.table.fit import Fit
from duckrough.table.target import Classes, Numbers, Target

_TREND_SCALE = 4  # Format 3 multiplied a class's trends by this.


def migrated(document: Saved, types: Mapping[str, str]) -> Model:
    saved = _plain(document["model"])
    types, fit = saved.get("types", types), loaded_fit(document["fits"][0])
    if "predictor" not in saved:  # An estimator had either the neighbours or the rules.
        own = {"neighbors": _neighbors(saved, fit)} if "model" in saved else _tables(saved, fit)
        return Model(own, types)
    neighbors = _neighbors(saved["predictor"], fit)
    return Model(
        {"neighbors": neighbors} | _tables(saved["rules"], fit, neighbors),
        types,
        (),
        pa.array(saved["names"], pa.large_string()),
        [Profile(**own) for own in saved["profiles"]],
        formats_in_readers(saved["date_readers"]),
        saved["key"],
        saved["coverage"],
    )


def formats_in_readers(readers: Mapping[str, str]) -> dict[str, str]:
    """The model holds SQL for each date. Only the format in it is used."""
    pattern = r", '(%[^']*)'\)::(?:DATE|TIMESTAMP)::VARCHAR, "
    return {name: found[1] for name, sql in readers.items() if (found := re.search(pattern, sql))}


def _plain(value: Any) -> Any:
    """Without the names of the kinds. The stored SQL of the comparisons is left behind."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "pairs":
        return {key: item for key, item in content if isinstance(key, str)}
    if kind in ("tuple", "words", "fit"):
        return _plain(content)
    return {name: _plain(item) for name, item in content.items()}


def _neighbors(predictor: Saved, fit: Fit) -> Predictor:
    """The two trends were weighed and added up, which one trend can stand for."""
    saved = predictor["model"]
    known, trend, factors = saved["known"], saved["metric"]["trend"], saved["decide"]["factors"]
    scale = ends = residuals = None
    if numbers := saved["scale"]:  # Its mean and deviation were shares of the largest magnitude.
        ends, decisions = (numbers["least"], numbers["most"]), known["target"]["values"]
        size = max(map(abs, ends)) or 1.0
        scale = Scale(numbers["mean"] * size, numbers["deviation"] * size)
        additive = _trend(trend, np.array([1.0, 0]), fit, scale).totals(known["values"])[:, 0]
        residuals, moved = decisions - scale.scaled(additive), np.split(factors[2:], 2)[1]
        # Where neighbours were too few to fill a mean, the trend was missing from it too.
        filled = ordered_means(np.arange(NEIGHBORS) < len(decisions), SIZES)
        within = moved.sum() - moved[: len(SIZES)] @ (1 - filled)
        shares = (factors[:2] + np.array([within, 0])) / (1 + moved.sum())
        factors = np.append(1, factors[2:])
        target: Target = Numbers(decisions)
    else:
        shares, factors = _TREND_SCALE * factors[-2:], np.append(factors[:-2], 1)
        target = Classes(known["target"]["labels"], fit.decision.absent(0).names)
    model = NeighborModel(
        Standardizer(**saved["standardize"]),
        fit.table_of(known["values"], target),
        saved["metric"]["weights"],
        _trend(trend, shares, fit, scale),
        (Blend if scale else Votes)(**saved["decide"] | {"factors": factors}),
        saved["shares"],
        scale,
        ends,
        residuals,
        is_trend_standardized=True,
    )
    calibration = saved["calibration"] and Calibration(**saved["calibration"])
    return Predictor(fit, model, calibration, predictor["may_miss"], predictor["class_numbers"])


def _trend(trend: Saved, shares: Array, fit: Fit, scale: Scale | None) -> Points:
    """The two trends, added up by their `shares`, with a term for each attribute."""
    saved, factors, base = trend["terms"], trend["factors"] @ shares, trend["constants"] @ shares
    if scale is not None:
        factors, base = factors * scale.unit, scale.restored(base)
    terms = []
    for attribute in np.unique(saved["attributes"]).tolist():
        own = saved["attributes"] == attribute
        parts = (saved[name][own] for name in ("low", "high", "scales", "middles"))
        is_number = isinstance(fit.attributes[attribute], NumericAttribute)
        terms.append(_tabulated(attribute, is_number, factors[own], *parts))
    if scale is None:
        return Points("softmax", base, tuple(terms), 0)
    return Points("identity", base, tuple(terms), 0, (-np.inf, np.inf))


def _tabulated(attribute: int, is_number: bool, factors: Array, *parts: Array) -> Term:
    """A sum of ramps from `low` to `high`, and of flags, whose `low` is a category or NaN."""
    low, high, scales, middles = parts
    marks = np.unique(np.append(low, high)[np.tile(~np.isnan(low), 2)])
    if is_number:
        cells = np.array([-np.inf, *marks, np.nan])
        tests = [between(attribute, *ends) for ends in pairwise([-np.inf, *marks, np.inf])]
    else:
        cells, codes = np.array([*marks, -1, np.nan]), tuple(map(int, marks))
        tests = [(Comparison(attribute, "in", codes=(code,)),) for code in codes]
        tests.append((Comparison(attribute, "not in", codes=codes),))
    cells = cells[:, None]  # A value in each piece.
    ramps = np.clip(np.where(np.isnan(cells), middles, cells), low, high) * scales
    flags = np.where(np.isnan(low), np.isnan(cells), cells == low)
    points = np.where(low < high, ramps, flags) @ factors
    slopes = np.zeros_like(points)
    if is_number and len(marks):
        slopes[1:-2] = np.diff(points[1:-1], axis=0) / np.diff(marks)[:, None]
        points[1:-2] -= slopes[1:-2] * marks[:-1, None]
    pieces = (*((Clause(attribute, own),) for own in tests), (Clause(attribute, (), True),))
    return Term((attribute,), pieces, points, slopes, np.zeros(len(pieces)), 0 * points[0])


def _tables(saved: Saved, fit: Fit, neighbors: Predictor | None = None) -> dict[str, Predictor]:
    """The rules and the scorecards, for those that it has."""
    found, listed = {}, saved["rules"]
    if listed is not None:
        rules = [
            Rule(tuple(Comparison.checked(**item) for item in own["condition"]), own["label"])
            for own in listed["rules"]
        ]
        counts = (listed[name] for name in ("counts", "class_sizes", "class_weights"))
        found["rules"] = Rules(rules, *counts).as_points()
    if saved["cards"]:
        found["points"] = _scorecards(saved, neighbors)
    may_miss = np.ones(len(fit.attributes), bool) if neighbors is None else neighbors.may_miss
    numbers = None if neighbors is None else neighbors.class_numbers
    return {form: Predictor(fit, own, None, may_miss, numbers) for form, own in found.items()}


def _scorecards(saved: Saved, neighbors: Predictor | None) -> Points:
    """A card for each total. Each of its steps becomes a term that is a short list of rules.

    A step earned its points where its comparison held, and those above it gave certain sides.
    """
    cards, terms = saved["cards"], []
    worths = np.array([10.0 ** card["power"] for card in cards])
    base = np.array([card["base"] for card in cards]) * worths
    for total, card in enumerate(cards):
        for step, earned in zip(card["steps"], card["points"], strict=True):
            pieces = _step_pieces(card["steps"], step)
            points = np.zeros((len(pieces), len(cards)))
            points[-2, total] = earned * worths[total]
            attributes = tuple(sorted({clause.attribute for own in pieces for clause in own}))
            term = Term(attributes, pieces, points, 0 * points, np.ones(len(pieces)), base, True)
            sizes = term.objects if neighbors is None else _sizes(term, neighbors)
            points -= (mean := sizes @ points / sizes.sum())
            importances, base = sizes @ np.abs(points) / sizes.sum(), base + mean
            terms.append(replace(term, objects=sizes, importances=importances))
    link: Link = "identity" if saved["ends"] else "logit" if len(cards) == 1 else "one against rest"
    objects = terms[0].objects.sum() if terms and neighbors else 0
    rarer = int(saved["rules"]["class_sizes"].argmin()) if saved["rules"] else 0
    return Points(link, base, tuple(terms), objects, saved["ends"] and tuple(saved["ends"]), rarer)


def _step_pieces(steps: list[Saved], step: Saved) -> tuple[Piece, ...]:
    """Each comparison that bars a row from the step, then the rule that earns, and then all."""

    def clause(step: Saved) -> Clause:
        comparison = Comparison.checked(**step["comparison"])
        return Clause(comparison.attribute, (comparison,))

    needed, barring = [clause(step)], list[Clause]()
    while step["parent"] >= 0:
        side, step = step["side"], steps[step["parent"]]
        (needed if side else barring).append(clause(step))
    return (*((own,) for own in barring), tuple(needed), ())


def _sizes(term: Term, neighbors: Predictor) -> Array:
    """The stored rows in each piece. They are standardised, so the cuts must be too."""
    model, fit = neighbors.model, neighbors.fit
    assert isinstance(model, NeighborModel)

    def moved(clause: Clause) -> Clause:
        (comparison,) = clause.comparisons
        cuts = fit.scaled(np.full((len(fit.attributes), 1), comparison.cut), model.known.target)
        cut = model.standardize(cuts).values[clause.attribute, 0]
        return Clause(clause.attribute, (comparison._replace(cut=cut),))

    term = replace(term, pieces=tuple(tuple(map(moved, piece)) for piece in term.pieces))
    return np.bincount(term.pieces_of(model.known.values), minlength=len(term.pieces)) * 1.0
