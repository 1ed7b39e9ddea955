"""Whether later rows are a broken feed. What the source itself did in some stretch is no fault."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.predict.points.model import Points
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import RANKS, Profile, has_risen, magnitudes
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import Attribute, CategoricalAttribute, NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.columns import Column
from duckrough.table.new_rows import read_like
from duckrough.table.source import Source

# A change is a problem if it is beyond chance, and also so large that someone should look.
_LEAST_RISE = 0.1  # In a share of the rows.
# The least ratio of typical values that suggests another unit. A series wanders by itself.
_LEAST_FACTOR, _LEAST_FACTOR_OF_SERIES = 1.5, 2.0
_LEAST_SHIFT = 0.25  # Of the source's rows, that lie between the two medians.
_FEWEST_CONSTANT = 20  # A shorter batch may well have one value by chance.
_LEAST_JUMP = 0.25  # The part of the rows with other values that one value must take over.
# A value that always had `_COMMON` of the rows has gone if only a `_REMNANT` of them is left.
_COMMON, _REMNANT = 0.05, 0.1
_CLOSED = 0.01  # With fewer unseen in each stretch, the categories are a fixed list.
_TRIED_ROWS = 5 * len(RANKS)  # The effects are measured on these, five for each quantile.


def check_rows(model: Model, new: Source, workers: Workers) -> list[dict[str, Any]]:
    if not new.size:
        raise RoughError("the source has no rows, so there is nothing to check")
    new, names = model.with_dates_read(new), model.fit.names
    rows: dict[str, dict[str, Any]] = {}
    profiles: dict[str, list[Profile]] = {}  # A date gives several attributes.
    used = {names[at] for at in model.predictor().used}
    tried = np.full((len(names), _TRIED_ROWS), np.nan)
    drawn = np.arange(_TRIED_ROWS) * new.size // _TRIED_ROWS
    for profile in model.profiles:
        workers.check()
        at, row = profile.attribute, {"missing_before": profile.missing}
        found: dict[str, Any] = {"missing_now": 1.0, "problem": "the rows have no such column"}
        if (column := new.find(names[at])) is not None:
            try:
                fit = model.fit.project([at])
                (column,) = read_like(fit, model.types, Source([column])).columns
                cells = fit.attributes[0].read(column)
                found, tried[at] = _checked(fit.attributes[0], profile, column, cells), cells[drawn]
            except RoughError as error:
                found = {"problem": str(error)}
        if names[at] not in used:  # It cannot harm an answer.
            found["problem"] = None
        rows.setdefault(names[at], {"attribute": names[at], **row, **found, "effect": None})
        profiles.setdefault(names[at], []).append(profile)
    measurable = [
        name
        for name, own in profiles.items()
        if "unseen" in rows[name] and all(len(profile.quantiles) for profile in own)
    ]
    if measurable:
        points = model.points("points" if model.form == "neighbors" else None)
        totals = points.totals(tried)
        for name in measurable:
            workers.check()
            rows[name]["effect"] = _effect(points, profiles[name], tried, totals)
    return list(rows.values())


def _effect(points: Points, profiles: list[Profile], values: Array, totals: Array) -> float:
    """The mean answer with a column's values as they are now, less that with the source's.

    Each row gets the same rank of both, so that only the difference of the distributions counts.
    `totals` are those of `values`, so only the column's own terms need to be worked out again.
    """
    now, before = [], []
    for own in profiles:
        order = np.random.default_rng(own.attribute).permutation(_TRIED_ROWS)
        places = (order + 0.5) / _TRIED_ROWS / max(1 - own.missing, 1e-9) * len(RANKS)
        now.append(np.sort(values[own.attribute])[order])
        before.append(np.append(own.quantiles, np.nan)[places.clip(0, len(RANKS)).astype(int)])
    attributes = [own.attribute for own in profiles]
    terms = (term for term in points.terms if any(at in attributes for at in term.attributes))
    part = replace(points, terms=tuple(terms))
    rest, kept, answers = totals - part.totals(values), values[attributes], []
    for cells in (now, before):
        values[attributes] = cells  # A copy of all values would cost more than the terms do.
        answers.append(points.answers_of(rest + part.totals(values)) / _TRIED_ROWS)
    values[attributes] = kept
    moves = (answers[0] - answers[1]).sum(axis=0)
    return float(np.abs(moves).sum() / 2 if len(moves) > 2 else moves[points.rarer])


def _checked(
    attribute: Attribute, profile: Profile, column: Column, cells: Array
) -> dict[str, Any]:
    is_missing, problems = np.isnan(cells), []
    is_unseen = is_outside = np.zeros(len(cells), bool)
    if profile.has_turned_missing(cells, _LEAST_RISE):
        problems.append(f"{is_missing.mean():.0%} missing, against {profile.missing:.0%} before")
    if isinstance(attribute, CategoricalAttribute):
        is_unseen = cells >= len(attribute.vocabulary)
        problems += _of_words(attribute, column, is_unseen, profile)
    elif not isinstance(attribute, CalendarAttribute):
        is_outside = (cells < attribute.low) | (cells > attribute.high)
    # Time moves on, and one night's rows all have the same month.
    is_calendar = isinstance(attribute, CalendarAttribute)
    if _is_stuck(cells[~is_missing], profile) and not is_calendar:
        problems.append(f"every value is {shown(column.text[int(is_missing.argmin())].as_py())}")
    elif not (is_calendar or column.is_temporal):
        problems = problems or _of_shares(attribute, column, cells, profile)
        if isinstance(attribute, NumericAttribute):
            problems += _of_numbers(attribute, cells, is_outside, profile)
    return {
        "missing_now": is_missing.mean(),
        "unseen": is_unseen.mean(),
        "outside": is_outside.mean(),
        "problem": "; ".join(problems) or None,
    }


def _of_shares(attribute: Attribute, column: Column, cells: Array, profile: Profile) -> list[str]:
    for value, least in zip(profile.common.tolist(), profile.shares[0].tolist(), strict=True):
        is_gone = has_risen(cells != value, 1 - least, (1 - _REMNANT) * least)
        if is_gone and least >= _COMMON and not profile.is_series:
            word = (
                attribute.vocabulary.words[int(value)].as_py()
                if isinstance(attribute, CategoricalAttribute)
                else f"{value + attribute.offset:g}"
            )
            return [f"{shown(word)} has all but gone, and had at least {least:.0%} before"]
    value, share, most = profile.jump(cells) or (0, 0, 1)
    is_unseen = isinstance(attribute, CategoricalAttribute) and value >= len(attribute.vocabulary)
    if share - most > max(_LEAST_JUMP * (1 - most), _LEAST_RISE) and not is_unseen:
        word = shown(column.text[int(np.argmax(cells == value))].as_py())
        return [f"{share:.0%} of the values are {word}, against {most:.0%} at most before"]
    return []


def _is_stuck(present: Array, profile: Profile) -> bool:
    """A run twice as long as the longest of n values has a chance of about 1 in n squared."""
    is_long = len(present) >= max(2 * profile.longest_run, _FEWEST_CONSTANT)
    return is_long and bool((present == present[0]).all())


def _of_words(
    attribute: CategoricalAttribute, column: Column, is_unseen: Array, profile: Profile
) -> list[str]:
    if not is_unseen.any():
        return []
    words = attribute.vocabulary.words.to_pylist()
    known = {word.casefold(): word for word in words}
    unseen = column.text.filter(is_unseen).value_counts().to_pylist()
    ranked = [item["values"] for item in sorted(unseen, key=lambda item: -item["counts"])]
    recased = [word for word in ranked if word.strip().casefold() in known]
    share = f"{is_unseen.mean():.0%}" if is_unseen.mean() >= 0.01 else "under 1%"
    if recased and len(known) == len(words):  # The source kept to one case.
        # Free text, to which new values always come, is now and then typed in another case.
        is_recased = pc.is_in(column.text, pa.array(recased)).to_numpy(zero_copy_only=False)
        if profile.most_unseen < _CLOSED or has_risen(is_recased, _CLOSED, _LEAST_RISE):
            example = f"{shown(recased[0])} for {shown(known[recased[0].strip().casefold()])}"
            return [f"{share} unseen: the case changed, as in {example}"]
    if has_risen(is_unseen, profile.most_unseen, _LEAST_RISE):
        return [f"{share} unseen categories, such as {shown(ranked[0])}"]
    return []


def _of_numbers(
    attribute: NumericAttribute, cells: Array, is_outside: Array, profile: Profile
) -> list[str]:
    sizes, before = magnitudes(cells, attribute.offset), profile.sizes.tolist()
    if len(sizes) and before:
        median, middle = float(np.quantile(sizes, 0.5, method="nearest")), before[50]
        # Any column has another unit if most of its values lie far beyond its range. A series may
        # stay at either end of that, but for other columns a quarter beyond a quartile is enough.
        factor = _LEAST_FACTOR_OF_SERIES
        if median > middle:
            is_far, usual = sizes > before[100] * factor, profile.most_large
            is_beyond = sizes > max(before[75], middle * _LEAST_FACTOR)
        else:
            is_far, usual = sizes < before[1] / factor, profile.most_small
            is_beyond = sizes < min(before[25], middle / _LEAST_FACTOR)
        if has_risen(is_far, 0.01, 0.5) or (
            not profile.is_series and has_risen(is_beyond, max(usual, 0.25), _LEAST_SHIFT)
        ):
            new, old = (f"{float(f'{own:.3g}'):,g}" for own in (median, middle))
            return [f"the typical value is {new}, against {old} before: another unit?"]
    if not profile.is_series and has_risen(is_outside, 0.05, 0.25):
        return [f"{is_outside.mean():.0%} outside the source's range"]
    return []
