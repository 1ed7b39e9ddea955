"""Rates thousands of sets of bundles without a pass over the rows.

It is ridge regression of the decisions on the drafts' smoothest parts, from the cross products of
each fold. That only ranks the sets. The scores that users see are those of the points model.
"""

from collections.abc import Sequence

import numpy as np

from duckrough.predict.budget.bundles import Bundles, Choice
from duckrough.predict.points.drafts import CURVE, JAGS, PAIR, Draft
from duckrough.runtime.arrays import Array, symmetric_inverse
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split

# The work grows as the square of the columns. Of more, those that tell most by themselves stay.
_MOST_COLUMNS = 1000
WAVES = 4  # Of a curve.
_RIDGES = 8.0 ** np.arange(4) / 2  # In rows. Held-out rows choose one.
_CURVE_RIDGE = 4  # A curve's prior is so many times tighter than a line's.


def smoother(draft: Draft, waves: int) -> Draft:
    """With only its longest waves."""
    is_wave = np.isin(draft.kinds, [CURVE, JAGS, PAIR])
    if draft.basis is None or (is_kept := ~is_wave | (is_wave.cumsum() <= waves)).all():
        return draft
    return draft._replace(basis=draft.basis[:, is_kept], kinds=draft.kinds[is_kept])


def _columns(
    draft: Draft, rows: Array, truths: Array, splits: Sequence[Split], waves: int
) -> Array:
    """float32 [column, row]"""
    nodes, draft = draft.nodes[rows], smoother(draft, 1 if draft.levels else waves)
    if draft.basis is None:  # Many categories stand for their mean decisions in the other folds.
        means = np.zeros(truths.shape, np.float32)
        for learned, tested in splits:
            sizes = np.bincount(nodes[learned], minlength=draft.size) + 1
            for truth, own in zip(truths, means, strict=True):
                sums = np.bincount(nodes[learned], truth[learned], draft.size)
                own[tested] = (sums / sizes)[nodes[tested]]
        return means
    return draft.columns(rows) / np.where(draft.kinds == CURVE, _CURVE_RIDGE**0.5, 1)[:, None]


class Screen:
    def __init__(
        self,
        drafts: Sequence[Draft],
        bundles: Bundles,
        truths: Sequence[Array],
        rows: Array,
        weights: Array,
        splits: Sequence[Split],
        workers: Workers,
    ) -> None:
        """`truths` has each decision's [channel, row]. It and the rest are only of `rows`."""
        centred = [own - np.average(own, axis=1, weights=weights)[:, None] for own in truths]
        truth = np.vstack([own / (np.linalg.norm(own) / len(rows) ** 0.5 or 1) for own in centred])
        self.rows = len(rows)
        self._starts = np.cumsum([0, *map(len, truths)])[:-1]
        columns, owners = [np.ones((1, len(rows)), np.float32)], [frozenset[int]()]
        # So few that there are two rows for each column.
        waves = int(np.clip(len(rows) // (2 * len(drafts) or 1) - 1, 1, WAVES))
        for draft in drafts:
            workers.check()
            columns.append(_columns(draft, rows, truth, splits, waves))
            owners += [bundles.owners(draft.attributes)] * len(columns[-1])
        matrix = np.vstack([*columns, truth], dtype=np.float32)
        matrix[1:] -= matrix[1:].mean(axis=1, keepdims=True)
        matrix *= np.sqrt(weights / weights.mean(), dtype=np.float32)
        if len(owners) > _MOST_COLUMNS:
            told = np.square(matrix @ matrix[len(owners) :].T).sum(axis=1)[1 : len(owners)]
            best = [0, *np.sort(np.argsort(-told)[: _MOST_COLUMNS - 1]) + 1]
            matrix = matrix[[*best, *range(len(owners), len(matrix))]]
            owners = [owners[at] for at in best]
        self._owners, self._targets = owners, list(range(len(owners), len(matrix)))
        self.needs: dict[Choice, list[int]] = {}  # The columns that need just these bundles.
        for at, own in enumerate(owners):
            self.needs.setdefault(own, []).append(at)
        self._pairs = [own for own in self.needs if len(own) > 1]

        def products(is_in: Array) -> Array:
            workers.check()
            part = matrix.compress(is_in, axis=1).astype(float)
            return np.asarray(part @ part.T)

        self._tested = np.array([products(split.tested) for split in splits])
        self._learned = np.array([products(split.learned) for split in splits])
        self._known: dict[Choice, Array] = {}
        self._known_without: dict[Choice, Array] = {}
        self._choose_ridge(bundles.every)

    def _choose_ridge(self, every: Choice) -> None:
        """It rises while that helps the set of every bundle."""
        columns = np.arange(1, self._targets[0])
        diagonal, least = self._learned[:, columns, columns], np.inf
        for ridge in _RIDGES:
            self._learned[:, columns, columns] = diagonal + ridge
            loss = self.losses(every).sum()
            self._known.clear()
            if loss >= least:
                self._learned[:, columns, columns] = diagonal + ridge / 8
                break
            least = loss

    def _columns_of(self, chosen: Choice) -> list[int]:
        singles = [frozenset([bundle]) for bundle in sorted(chosen)]
        pairs = [own for own in self._pairs if own <= chosen]
        return [0, *(at for own in (*singles, *pairs) for at in self.needs.get(own, ()))]

    def _losses(self, coefficients: Array, fitted: Array, tested: Array) -> Array:
        """`tested` has the cross products of the coefficients' columns, and then the targets.

        `fitted` has those of the columns with the predictions.
        """
        size = coefficients.shape[1]
        change = fitted - 2 * tested[:, :size, size:]
        squares = tested.diagonal(axis1=1, axis2=2)[:, size:].sum(axis=0)
        return np.add.reduceat(squares + (coefficients * change).sum(axis=(0, 1)), self._starts)

    def _blocks(self, columns: list[int]) -> tuple[Array, Array]:
        at, (folds, size, _) = np.array(columns + self._targets), self._learned.shape
        cells = at[:, None] * size + at
        learned, tested = (own.reshape(folds, -1) for own in (self._learned, self._tested))
        return learned.take(cells, axis=1), tested.take(cells, axis=1)

    def losses(self, chosen: Choice) -> Array:
        """[decision]: the sum of the squared errors on held-out rows."""
        if chosen not in self._known:
            size = len(columns := self._columns_of(chosen))
            learned, tested = self._blocks(columns)
            found = np.linalg.solve(learned[:, :size, :size], learned[:, :size, size:])
            self._known[chosen] = self._losses(found, tested[:, :size, :size] @ found, tested)
        return self._known[chosen]

    def hints(self, base: Choice) -> dict[Choice, float]:
        """For each of `needs`, a quick guess at what its columns add to a set."""
        given, products = self._columns_of(base), self._learned[0]
        with_targets, with_given = products[:, self._targets], products[:, given]
        left = with_targets - with_given @ np.linalg.solve(with_given[given], with_targets[given])
        told = (np.square(left).sum(axis=1) / products.diagonal().clip(1e-30)).tolist()
        return {own: sum(told[at] for at in columns) for own, columns in self.needs.items() if own}

    def without_each(self, chosen: Choice) -> Array:
        """[bundle of the set, ascending, decision]: the losses without it, from one inverse."""
        if chosen in self._known_without:
            return self._known_without[chosen]
        size = len(columns := self._columns_of(chosen))
        places: dict[int, list[int]] = {bundle: [] for bundle in sorted(chosen)}
        for place, column in enumerate(columns):
            for bundle in self._owners[column]:
                places[bundle].append(place)
        learned, tested = self._blocks(columns)
        inverse = symmetric_inverse(learned[:, :size, :size])
        whole = inverse @ learned[:, :size, size:]
        # Each smaller set's coefficients and products differ from these by a few rows' worth.
        steps = np.dstack([inverse, inverse @ tested[:, :size, :size]])
        start = np.hstack([whole, tested[:, :size, :size] @ whole])

        def without(at: Array) -> Array:
            lost = np.linalg.solve(inverse[:, at[:, None], at], whole[:, at])
            left = start - steps[:, at].swapaxes(1, 2) @ lost
            return self._losses(left[:, :size], left[:, size:], tested)

        found = [without(np.array(own)) if own else self.losses(chosen) for own in places.values()]
        return self._known_without.setdefault(chosen, np.array(found))
