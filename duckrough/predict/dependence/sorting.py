"""Tells a series from independent rows that were only sorted by some of their columns."""

import re

import numpy as np

from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.table.blocks import SHORTEST_BLOCK
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes

_WINDOWS = 100  # Within a hundredth of the rows, a fine sort key hardly varies.
_FAR = 6  # Rows. Batches are far longer, and a series has moved on by then.
# Mean signs of nearness: that of an autocorrelation of about 0.4, and nearly a random walk's 0.5.
_LEAST_LEAD, _CLEAR_LEAD = 0.2, 0.4
_AVERAGED, _FEWEST_MEANS = 3, 60  # Rows in each mean, and the means that a sign test needs.
_WAVES, _MOVEMENTS = 8, 3  # The slowest cosines, which hold over 90% of a random walk.
_SUMS = 32  # More columns are added up into so many, or their noise could not be estimated.
_LEAST_POWER = 0.15  # Of the noise's variance. Rows that are loosely ordered by place show less.
_OUT_OF_ORDER = 0.2  # The share of the steps that may go against a rough order, or start a batch.
_STRETCHES, _STEADY = 10, 0.9  # By chance, so many means have this trend less often than _RISK.
_SHUFFLES = 24  # They give the spread by chance to about 15%.
_SURE = 5.0  # Standard errors.
_RISK = 1e-3  # The chance that some column seems to wander though none does.
_LEAST_DIFFERENCE = 0.02  # In the gap to the row before, where all ranks span 1.
_STEEPEST = 2  # A column that is a function of a sort key may move so many times as fast.
_TIME_NAME = re.compile(r"(?i)year|quarter|month|week|day|date|hour|minute|time|period|wave|visit")


def names_time(name: str) -> bool:
    return _TIME_NAME.search(name) is not None


def with_decision(table: DecisionTable) -> tuple[Array, Array]:
    """[column, object] with the decision last, and which columns are categorical."""
    is_classes = isinstance(table.target, Classes)
    return np.vstack([table.values, table.decisions]), np.append(table.categorical, is_classes)


def sort_keys(columns: Array, categorical: Array) -> list[int]:
    """Of [column, row]: those by which the rows are sorted, the first key first."""
    cells = np.nan_to_num(columns, nan=np.inf, posinf=np.inf)
    changes = cells[:, 1:] != cells[:, :-1]
    # Missing values may come first or last.
    rises, falls = columns[:, 1:] > columns[:, :-1], columns[:, 1:] < columns[:, :-1]
    values = np.fmax.reduce(columns, axis=1) * categorical  # The greatest code.
    keys: list[int] = []
    is_tied = np.ones(changes.shape[1], bool)
    while True:
        counts = np.count_nonzero(changes & is_tied, axis=1)
        ups, downs = (np.count_nonzero(steps & is_tied, axis=1) for steps in (rises, falls))
        parts = np.count_nonzero(~is_tied) + 1
        is_sorted = ((ups == 0) | (downs == 0)) & (counts <= ups + downs + parts)
        # Categories need only stand together, in whatever order.
        strata = np.append(0, np.cumsum(~is_tied))
        may_be = (counts <= parts * values) & (2 * counts < len(is_tied))
        for column in np.flatnonzero(categorical & may_be & (counts > 0) & ~is_sorted):
            pairs = strata * (values[column] + 2) + np.minimum(cells[column], values[column] + 1)
            is_sorted[column] = counts[column] + parts == len(np.unique(pairs))
        found = np.flatnonzero(is_sorted & (counts > 0))
        if not len(found):
            return keys
        keys.append(int(found[counts[found].argmin()]))
        is_tied &= ~changes[keys[-1]]


def is_grid(table: DecisionTable) -> bool:
    """Whether most columns list their combinations, as after GROUP BY or in a factorial design.

    The months of each year are such a list too, and only their name tells them apart.
    """
    columns, categorical = with_decision(table)
    keys, cells = sort_keys(columns, categorical), np.nan_to_num(columns, nan=np.inf)
    parts = 1 + np.logical_or.accumulate(cells[keys, 1:] != cells[keys, :-1]).sum(axis=1)
    # A crossed key parts most runs of the keys before it. A member's own flag parts only one.
    parting = np.compress(2 * parts[1:] >= 3 * parts[:-1], keys[1:]).tolist()
    crossed = sum(
        _is_periodic(own) or (column in parting and runs(own)[-1] >= len(np.unique(own)))
        for column, own in enumerate(cells)
        if not names_time([*table.names, ""][column])
    )
    return crossed > 0 and 2 * (crossed + 1) > len(columns)  # The slowest key never starts anew.


def is_series(table: DecisionTable) -> bool:
    """Whether the rows drift steadily, or the columns wander from row to row.

    Sorting makes near rows alike too, but only through its keys, which go one way. In any other
    column a row is then no more like the next than like one a few rows on.
    """
    if is_grid(table):
        return False
    columns, categorical = with_decision(table)
    cells, keys = np.nan_to_num(columns, nan=np.inf), sort_keys(columns, categorical)
    ranks = np.array([mid_ranks(ties)[places] for places, ties in map(tie_groups, cells)])
    sure = np.sqrt(2 * np.log(len(columns) / _RISK))
    if not keys and _drifts(ranks, categorical, sure):
        return True
    steps = np.diff(ranks)
    ups, downs = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    is_free = categorical | (np.minimum(ups, downs) > _OUT_OF_ORDER * (ups + downs))
    is_free &= [column not in keys and not _is_periodic(own) for column, own in enumerate(cells)]
    # States that last are a series too, if most attributes have them. A few may be rough keys.
    lasts = is_free & (3 * (ups + downs) < (ranks[:, _FAR:] != ranks[:, :-_FAR]).sum(axis=1))
    if 2 * lasts[:-1].sum() > max(len(columns) - 1, 2):
        return True
    # Within one class the rows often keep a loose order of their own, as by place or by size.
    least = _LEAST_LEAD if is_free[-1] else _CLEAR_LEAD
    numbers = ranks[is_free & ~categorical]
    return any(_wanders(own, least, sure) for own in numbers) or (
        not keys and (_wander_under_noise(numbers) or _move_apart(numbers))
    )


def _drifts(ranks: Array, categorical: Array, sure: float) -> bool:
    """Whether the decision, or a column's effect on it, moves one way, and by no rough sorting."""
    size = ranks.shape[1]
    effects = ranks - ranks.mean(axis=1, keepdims=True)
    effects[:-1] *= effects[-1]
    means = np.array([own.mean(axis=1) for own in np.array_split(effects, _STRETCHES, axis=1)])
    if _trends(means.T).max() < _STEADY:
        return False
    trends = _trends(ranks) / np.maximum(_trends(np.sort(ranks)), 1e-9)
    key = trends.argmax()
    if trends[key] < _STEADY:
        return True
    if categorical[key]:  # Within one category, sorted rows often keep a loose order.
        return False
    # Among rows with about the same key, sorting leaves the other columns in no order. Time does.
    order = np.lexsort([np.random.default_rng(0).random(size), ranks[key]])
    terms = np.diff(np.delete(ranks, key, axis=0)[:, order]) * np.diff(order)
    variances = 1.5 * np.square(terms).sum(axis=1)  # Each row is in two differences.
    return bool((terms.sum(axis=1) ** 2 > sure**2 * variances).any())


def _trends(rows: Array) -> Array:
    """[row]: the size of its correlation with the position."""
    places = np.arange(rows.shape[1])
    spreads = rows.std(axis=1) * places.std() * len(places)
    trends: Array = abs(rows @ (places - places.mean())) / np.maximum(spreads, 1e-9)
    return trends


def _wanders(ranks: Array, least: float, sure: float) -> bool:
    signs = _nearness_signs(ranks)
    return bool(signs.sum() > max(least * len(signs), sure * np.sqrt(len(signs))))


def _wander_under_noise(numbers: Array) -> bool:
    """Whether three quarters of [column, row] wander in their means over a few rows, or many.

    Sorting by a dropped column shows in such means too, but only in the columns related to it.
    """
    while len(numbers) > 1 and (count := numbers.shape[1] // _AVERAGED) >= _FEWEST_MEANS:
        numbers = numbers[:, : count * _AVERAGED].reshape(-1, count, _AVERAGED).mean(axis=2)
        leads = [signs.sum() / max(len(signs), 1) for signs in map(_nearness_signs, numbers)]
        if sorted(leads)[(len(leads) - 1) // 4] > _CLEAR_LEAD:
            return True
    return False


def _move_apart(numbers: Array) -> bool:
    """Whether [column, row] has three slow movements that are independent, and clear of its noise.

    A dropped sort key moves all columns in one way, or in two if some bend.
    """
    size = numbers.shape[1]
    if len(numbers) < _MOVEMENTS:
        return False
    waves = np.cos(np.pi * np.outer(np.arange(0.5, size) / size, np.arange(1, _WAVES + 1)))
    waves /= np.linalg.norm(waves, axis=0)
    numbers = np.array(
        [own.sum(axis=0) for own in np.array_split(numbers, min(len(numbers), _SUMS))]
    )
    numbers -= numbers.mean(axis=1, keepdims=True)
    slow = numbers @ waves
    noise, directions = np.linalg.eigh(np.cov(numbers - slow @ waves.T))
    varies = noise > noise[-1] / 1000
    powers = np.linalg.svd((directions[:, varies] / noise[varies] ** 0.5).T @ slow)[1] ** 2
    # About the greatest power that noise alone would have, after Marchenko and Pastur.
    count = int(varies.sum())
    by_chance = (count**0.5 + _WAVES**0.5) ** 2 / max(1 - (count / size) ** 0.5, 1e-9) ** 2
    return bool(np.sum(powers > max(by_chance, _LEAST_POWER * size)) >= _MOVEMENTS)


def _nearness_signs(ranks: Array) -> Array:
    """1 where a value lies nearer the mean of its neighbours than of farther ones, or else -1.

    A steady trend cancels in either mean, and the jump between two batches touches few rows.
    """
    own, end = ranks[_FAR:-_FAR], len(ranks) - _FAR
    near, far = (
        np.array([ranks[_FAR - lag : end - lag], ranks[_FAR + lag : end + lag]]) - own
        for lag in (1, _FAR)
    )
    signs: Array = np.sign(abs(far.sum(axis=0)) - abs(near.sum(axis=0)))[(near * far).all(axis=0)]
    return signs


def _is_periodic(cells: Array) -> bool:
    returns = np.flatnonzero((cells[1:] == cells[0]) & (cells[:-1] != cells[0])) + 1
    period = returns[0] if len(returns) else len(cells)
    return bool(2 * period <= len(cells) and (cells[period:] == cells[:-period]).all())


def runs(cells: Array) -> Array:
    """Each row's run of equal cells, from 0."""
    return np.append(0, np.cumsum(cells[1:] != cells[:-1]))


def is_only_sorted(table: DecisionTable, breaks: Array) -> bool:
    """Whether a row is no more like the one before it than the sort keys make it.

    The rows are shuffled as far as the keys allow, and the gaps between them compared.
    `breaks[row]` tells that it does not directly follow the row before it.
    """
    columns, categorical = with_decision(table)
    keys, size = sort_keys(columns, categorical), columns.shape[1]
    if not keys:
        return False
    if is_grid(table):
        return True
    least = _LEAST_DIFFERENCE
    for key in np.nan_to_num(columns[keys], nan=np.inf):
        finer = breaks | np.append(True, key[1:] != key[:-1])
        if finer.sum() * SHORTEST_BLOCK > size:  # So fine a key is as good as constant nearby.
            window = max(size // _WINDOWS, SHORTEST_BLOCK)
            breaks = breaks | (np.arange(size) % window == 0)
            least = max(least, _STEEPEST * (window - 2) / 3 / size)
            break
        breaks = finer
    orders = np.argsort(breaks.cumsum() + np.random.default_rng(0).random((_SHUFFLES, size)))
    for column in np.delete(np.arange(len(columns)), keys):
        places, ties = tie_groups(columns[column])
        ranks = mid_ranks(ties)[places] / size
        gaps = np.abs(np.diff(np.vstack([ranks, ranks[orders]])))[:, ~breaks[1:]]
        real, *by_chance = ((gaps > 0) / 3 if categorical[column] else gaps).sum(axis=1)
        if abs(real - np.mean(by_chance)) > max(_SURE * np.std(by_chance), least * size):
            return False
    return True
