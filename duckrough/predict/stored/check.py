"""Whether later rows are a broken feed. What the source itself did in some stretch is no fault."""

import math
from typing import Any

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.predict.stored.model import Model
from duckrough.predict.stored.profile import Profile, magnitudes
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.columns import Column
from duckrough.table.new_rows import read_like
from duckrough.table.source import Source

_SURPRISE = math.log(1e5)  # That chance must not explain.
_LEAST_RISE = 0.1  # In a share of the rows.
_LEAST_FACTOR, _LEAST_FACTOR_OF_SERIES = 1.5, 2.0
_LEAST_SHIFT = 0.25  # Of the source's rows, that lie between the two medians.
_FEWEST_CONSTANT = 20


def check_rows(model: Model, new: Source, workers: Workers) -> list[dict[str, Any]]:
    if not new.size:
        raise RoughError("the source has no rows, so there is nothing to check")
    new, rows = model.with_dates_read(new), []
    for profile in model.profiles:
        workers.check()
        name = model.fit.names[profile.attribute]
        found = _checked(model, profile, new.find(name))
        rows.append({"attribute": name, "missing_before": profile.missing, **found})
    return rows


def _checked(model: Model, profile: Profile, column: Column | None) -> dict[str, Any]:
    if column is None:
        return {"missing_now": 1.0, "problem": "the rows have no such column"}
    fit = model.fit.project([profile.attribute])
    try:
        (column,) = read_like(fit, model.types, Source([column])).columns
        (attribute,), (cells,) = fit.attributes, fit.read(Source([column]))
    except RoughError as error:
        return {"problem": str(error)}
    is_missing = np.isnan(cells)
    is_unseen = is_outside = np.zeros(len(cells), bool)
    problems = []
    if _has_risen(is_missing, profile.most_missing):
        problems.append(f"{is_missing.mean():.0%} missing, against {profile.missing:.0%} before")
    if isinstance(attribute, CategoricalAttribute):
        is_unseen = cells >= len(attribute.vocabulary)
        problems += _of_words(attribute, column, is_unseen, profile)
    elif not isinstance(attribute, CalendarAttribute):
        is_outside = (cells < attribute.low) | (cells > attribute.high)
    if _is_stuck(cells[~is_missing], profile) and not isinstance(attribute, CalendarAttribute):
        problems.append(f"every value is {shown(column.text[int(is_missing.argmin())].as_py())}")
    elif isinstance(attribute, NumericAttribute) and not column.is_temporal:
        problems += _of_numbers(attribute, cells, is_outside, profile)
    return {
        "missing_now": is_missing.mean(),
        "unseen": is_unseen.mean(),
        "outside": is_outside.mean(),
        "problem": "; ".join(problems) or None,
    }


def _has_risen(flags: Array, usual: float, least: float = _LEAST_RISE) -> bool:
    """By more than a little, and by more than chance allows, after Chernoff's bound."""
    share, usual = min(float(flags.mean()), 1 - 1e-12), max(usual, 1e-3)
    if share <= usual + least:
        return False
    nats = share * math.log(share / usual) + (1 - share) * math.log((1 - share) / (1 - usual))
    return len(flags) * nats > _SURPRISE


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
    recased = next((word for word in ranked if word.strip().casefold() in known), None)
    share = f"{is_unseen.mean():.0%}" if is_unseen.mean() >= 0.01 else "under 1%"
    if recased is not None and len(known) == len(words):  # The source kept to one case.
        usual = known[recased.strip().casefold()]
        return [f"{share} unseen: the case changed, as in {shown(recased)} for {shown(usual)}"]
    if _has_risen(is_unseen, profile.most_unseen):
        return [f"{share} unseen categories, such as {shown(ranked[0])}"]
    return []


def _of_numbers(
    attribute: NumericAttribute, cells: Array, is_outside: Array, profile: Profile
) -> list[str]:
    sizes, before = magnitudes(attribute, cells), profile.sizes
    if len(sizes) and len(before):
        median, middle = float(np.median(sizes)), before[50]
        if profile.is_series:  # It may stay at either end of its range, or move on from there.
            factor, low, high, usual = _LEAST_FACTOR_OF_SERIES, before[1], before[100], 0.01
            is_beyond = sizes > high * factor if median > middle else sizes < low / factor
            has_moved = _has_risen(is_beyond, usual, 0.5)
        else:
            usual, factor = 0.5 - _LEAST_SHIFT, _LEAST_FACTOR
            low, high = before[round(100 * usual)], before[round(100 - 100 * usual)]
            is_beyond = (
                sizes > max(high, middle * factor)
                if median > middle
                else sizes < min(low, middle / factor)
            )
            has_moved = _has_risen(is_beyond, usual, _LEAST_SHIFT)
        if has_moved:
            new, old = (f"{float(f'{own:.3g}'):,g}" for own in (median, middle))
            return [f"the typical value is {new}, against {old} before: another unit?"]
    if not profile.is_series and _has_risen(is_outside, 0.05, 0.25):
        return [f"{is_outside.mean():.0%} outside the source's range"]
    return []
