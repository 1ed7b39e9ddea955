"""Migrates a model or a pickle of format 3, whose parts were stored by their classes' fields.

It had neighbours on two linear trends, a list of rules, and scorecards. Each becomes data of
today's shapes that gives the same answers.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.conditions.rule import Comparison, Rule
from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.blend import NEIGHBORS, SIZES, Blend
from duckrough.predict.neighbors.model import NeighborModel, Scale
from duckrough.predict.neighbors.votes import Votes, ordered_means
from duckrough.predict.points.model import Clause, Link, Points, Term, least_above
from duckrough.predict.prediction import Predictor
from duckrough.predict.rules.model import Rules
from duckrough.predict.standardizer import Standardizer
from duckrough.predict.stored.codec import Saved, loaded_comparison, loaded_fit
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import Profile
from duckrough.runtime.arrays import Array
from duckrough.table.fit import Fit
from duckrough.table.target import Classes, Numbers

_Path = list[tuple[Comparison, bool]]  # Comparisons, and the side that a row must be on.
_TREND_SCALE = 4  # Of a class's trends, as features.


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
    known, trend = saved["known"], saved["metric"]["trend"]
    scale, factors = saved["scale"] and Scale(**saved["scale"]), saved["decide"]["factors"]
    decisions = known["target"]["values" if scale else "labels"]

    def tabulated(shares: Array) -> Points:
        return _trend(trend, shares, known["categorical"], scale)

    surprises = None
    if scale is None:
        shares, factors = _TREND_SCALE * factors[-2:], np.append(factors[:-2], 1)
    else:
        additive = tabulated(np.array([1.0, 0])).totals(known["values"])[:, 0]
        surprises, moved = decisions - scale.scaled(additive), np.split(factors[2:], 2)[1]
        # Where neighbours were too few to fill a mean, the trend was missing from it too.
        filled = ordered_means(np.arange(NEIGHBORS) < len(decisions), SIZES)
        within = moved.sum() - moved[: len(SIZES)] @ (1 - filled)
        shares = (factors[:2] + np.array([within, 0])) / (1 + moved.sum())
        factors = np.append(1, factors[2:])
    target = Numbers(decisions) if scale else Classes(decisions, fit.decision.absent(0).names)
    model = NeighborModel(
        Standardizer(**saved["standardize"]),
        fit.table_of(known["values"], target),
        saved["metric"]["weights"],
        tabulated(shares),
        surprises,
        (Blend if scale else Votes)(**saved["decide"] | {"factors": factors}),
        scale,
        saved["shares"],
        is_trend_standardized=True,
    )
    calibration = saved["calibration"] and Calibration(**saved["calibration"])
    return Predictor(fit, model, calibration, predictor["may_miss"], predictor["class_numbers"])


def _trend(trend: Saved, shares: Array, is_categorical: Array, scale: Scale | None) -> Points:
    """Its terms were flags of a category or a missing value, and ramps from `low` to `high`."""
    saved, factors, base = trend["terms"], trend["factors"] @ shares, trend["constants"] @ shares
    if scale is not None:
        factors, base = factors * scale.unit, scale.restored(base)
    terms = []
    for attribute in np.unique(saved["attributes"]).tolist():
        own = saved["attributes"] == attribute
        low, high, scales, middles = (
            saved[name][own] for name in ("low", "high", "scales", "middles")
        )
        is_flag = ~(low < high)
        marks = np.unique(np.append(low, high)[np.tile(~np.isnan(low), 2)])
        if is_categorical[attribute]:
            clauses = _categories(attribute, [(int(code),) for code in marks])
            cells = np.append(marks, [-1, np.nan])[:, None]
        else:
            clauses = _ranges(
                attribute, [Comparison(attribute, "<", cut) for cut in marks.tolist()]
            )
            cells = np.concatenate([[-np.inf], marks, [np.nan]])[:, None]
        ramps = np.clip(np.where(np.isnan(cells), middles, cells), low, high) * scales
        points = (
            np.where(is_flag, np.where(np.isnan(low), np.isnan(cells), cells == low), ramps)
            @ factors[own]
        )
        slopes = np.zeros_like(points)
        if not is_categorical[attribute] and len(marks):
            slopes[1:-2] = np.diff(points[1:-1], axis=0) / np.diff(marks)[:, None]
            points[1:-2] -= slopes[1:-2] * marks[:-1, None]
        pieces = tuple((clause,) for clause in clauses)
        terms.append(Term((attribute,), pieces, points, slopes, np.zeros(len(pieces)), 0 * base))
    if scale is None:
        return Points("softmax", base, tuple(terms), 0)
    return Points("identity", base, tuple(terms), 0, (-np.inf, np.inf))


def _categories(attribute: int, lists: Sequence[tuple[int, ...]]) -> list[Clause]:
    """For each list of codes, for all others, and for a missing value."""
    listed = [Comparison(attribute, "in", codes=codes) for codes in lists]
    others = Comparison(attribute, "not in", codes=tuple(sorted(sum(lists, ()))))
    return [
        *(Clause(attribute, (item,)) for item in (*listed, others)),
        Clause(attribute, (), True),
    ]


def _ranges(attribute: int, uppers: Sequence[Comparison]) -> list[Clause]:
    """For each range between ascending upper bounds, and for a missing value."""
    lowers = [item._replace(operator=">=" if item.operator == "<" else ">") for item in uppers]
    ranges = (
        tuple(filter(None, own)) for own in zip([None, *lowers], [*uppers, None], strict=True)
    )
    present = (Comparison(attribute, "present"),)
    return [*(Clause(attribute, own or present) for own in ranges), Clause(attribute, (), True)]


def _tables(saved: Saved, fit: Fit, neighbors: Predictor | None = None) -> dict[str, Predictor]:
    """The rules and the scorecards, for those that it has."""
    found, listed = {}, saved["rules"]
    if listed is not None:
        rules = [
            Rule(tuple(map(loaded_comparison, own["condition"])), own["label"])
            for own in listed["rules"]
        ]
        counts = (listed[name] for name in ("counts", "class_sizes", "class_weights"))
        found["rules"] = Rules(rules, *counts).as_points()
    if saved["cards"]:
        found["points"] = _scorecards(saved, fit, neighbors)
    may_miss = np.ones(len(fit.attributes), bool) if neighbors is None else neighbors.may_miss
    numbers = None if neighbors is None else neighbors.class_numbers
    return {form: Predictor(fit, own, None, may_miss, numbers) for form, own in found.items()}


def _scorecards(saved: Saved, fit: Fit, neighbors: Predictor | None) -> Points:
    """A step earned its points where its comparison held, and those above it gave certain sides.

    All steps on the same attributes make one term.
    """
    cards = saved["cards"]
    steps: dict[tuple[int, ...], list[tuple[_Path, int, float]]] = {}
    worths = np.array([10.0 ** card["power"] for card in cards])
    for total, card in enumerate(cards):
        paths: list[_Path] = []
        for step, points in zip(card["steps"], card["points"], strict=True):
            above = paths[step["parent"]] if step["parent"] >= 0 else []
            path = [*above[:-1], *((item, step["side"]) for item, _ in above[-1:])]
            paths.append([*path, (loaded_comparison(step["comparison"]), True)])
            attributes = tuple(sorted({item.attribute for item, _ in paths[-1]}))
            steps.setdefault(attributes, []).append((paths[-1], total, points * worths[total]))
    base, terms = np.array([card["base"] for card in cards]) * worths, []
    for attributes, own in steps.items():
        compared = [item for path, _, _ in own for item, _ in path]
        cells = [
            _cells(at, [item for item in compared if item.attribute == at]) for at in attributes
        ]
        pieces, examples = zip(
            *(zip(*piece, strict=True) for piece in product(*cells)), strict=True
        )
        values, points = (
            dict(zip(attributes, np.array(examples).T, strict=True)),
            np.zeros((len(pieces), len(cards))),
        )
        for path, total, worth in own:
            points[:, total] += worth * np.all(
                [item.holds(values[item.attribute]) == side for item, side in path], axis=0
            )
        sizes = np.ones(len(pieces)) if neighbors is None else _sizes(pieces, neighbors)
        mean = sizes @ points / sizes.sum()
        base, points = base + mean, points - mean
        terms.append(
            Term(
                attributes, pieces, points, 0 * points, sizes, sizes @ np.abs(points) / sizes.sum()
            )
        )
    link: Link = "identity" if saved["ends"] else "logit" if len(cards) == 1 else "one against rest"
    objects = (
        neighbors.model.known.size
        if neighbors and isinstance(neighbors.model, NeighborModel)
        else 0
    )
    rarer = int(saved["rules"]["class_sizes"].argmin()) if saved["rules"] else 0
    return Points(link, base, tuple(terms), objects, saved["ends"] and tuple(saved["ends"]), rarer)


def _cells(attribute: int, compared: Sequence[Comparison]) -> Iterator[tuple[Clause, float]]:
    """The ranges or lists that no comparison parts, each with a value that is in it."""
    if codes := sorted({code for item in compared for code in item.codes}):
        lists: dict[tuple[bool, ...], tuple[int, ...]] = {}
        for code in codes:
            signs = tuple(code in item.codes for item in compared)
            lists[signs] = (*lists.get(signs, ()), code)
        examples = [*(own[0] for own in lists.values()), -1, np.nan]
        return zip(_categories(attribute, list(lists.values())), examples, strict=True)
    uppers = {
        least_above(item): item._replace(operator="<" if item.operator in ("<", ">=") else "<=")
        for item in compared
        if item.has_cut
    }
    ranges = _ranges(attribute, [uppers[start] for start in sorted(uppers)])
    return zip(ranges, [-np.inf, *sorted(uppers), np.nan], strict=True)


def _sizes(pieces: Sequence[tuple[Clause, ...]], neighbors: Predictor) -> Array:
    """The stored rows in each piece. They are standardised, so the cuts are too."""
    model, fit = neighbors.model, neighbors.fit
    assert isinstance(model, NeighborModel)

    @cache
    def holds(clause: Clause) -> Array:
        cuts = np.tile([item.cut for item in clause.comparisons], (len(fit.attributes), 1))
        placed = model.standardize(fit.scaled(cuts, model.known.target)).values[clause.attribute]
        moved = (
            item._replace(cut=cut) for item, cut in zip(clause.comparisons, placed, strict=True)
        )
        return clause._replace(comparisons=tuple(moved)).holds(model.known.values[clause.attribute])

    return np.array([np.all(list(map(holds, piece)), axis=0).sum() for piece in pieces], float)
