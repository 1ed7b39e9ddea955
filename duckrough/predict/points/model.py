"""A points model as data, and the totals that it gives."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from duckrough.conditions.rule import Comparison
from duckrough.predict.bins import intervals
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lazy import lazy_property

# What the totals are: a number, its logarithm, the log odds of the second of two classes, each
# class's log odds against any other, or each class's log odds against all the others.
Link: TypeAlias = Literal["identity", "log", "logit", "softmax", "one against rest"]
# Beyond it, a probability is 0 or 1 in a float, and some databases' EXP raises an error.
LARGEST_EXPONENT = 700.0


class Clause(NamedTuple):
    """What a piece asks of one attribute: all the comparisons, or else perhaps a missing value."""

    attribute: int
    comparisons: tuple[Comparison, ...]  # With none, it holds for no value that is present.
    or_missing: bool = False

    @property
    def missing(self) -> Comparison:
        return Comparison(self.attribute, "missing")

    def holds(self, cells: Array) -> Array:
        found = np.full(len(cells), bool(self.comparisons))
        for comparison in self.comparisons:
            found &= comparison.holds(cells)
        found |= np.isnan(cells) & self.or_missing
        return found


Piece: TypeAlias = tuple[Clause, ...]  # An attribute without a clause may have any value.


class _Axis(NamedTuple):
    """Sorts one attribute's values into cells, within which no piece of a term tells them apart."""

    cuts: Array | None  # None for categories.
    cells: Array  # [interval or code, and last the missing values]
    members: Array  # bool [piece, cell]

    @classmethod
    def of(cls, attribute: int, pieces: tuple[Piece, ...]) -> "_Axis":
        clauses = [
            next((own for own in piece if own.attribute == attribute), None) for piece in pieces
        ]
        comparisons = [item for own in clauses if own for item in own.comparisons]
        if codes := [code for item in comparisons for code in item.codes]:
            cuts, examples = None, np.append(np.arange(max(codes) + 2), np.nan)
        else:
            cuts = np.array(sorted({_least_above(item) for item in comparisons if item.has_cut}))
            examples = np.concatenate([[-np.inf], cuts, [np.nan]])
        members = np.array([own.holds(examples) if own else examples != np.inf for own in clauses])
        if cuts is not None:
            return cls(cuts, np.arange(len(examples)), members)
        # Categories in the same pieces share a cell. As bytes, their flags sort far faster.
        packed = np.ascontiguousarray(np.packbits(members, axis=0).T)
        _, firsts, cells = np.unique(packed.view(f"S{packed.shape[1]}").ravel(), True, True)
        return cls(cuts, cells, members[:, firsts])

    def cells_of(self, values: Array) -> Array:
        if self.cuts is not None:
            return intervals(values, self.cuts)
        unlisted = len(self.cells) - 2
        found: Array = self.cells[np.fmin(values.clip(max=unlisted), unlisted + 1).astype(np.intp)]
        return found


def _least_above(comparison: Comparison) -> float:
    is_on_cut = comparison.operator in ("<", ">=")
    return comparison.cut if is_on_cut else float(np.nextafter(comparison.cut, np.inf))


@dataclass(frozen=True)
class Term:
    """A decision table. Its pieces exclude each other, and cover every row."""

    attributes: tuple[int, ...]
    pieces: tuple[Piece, ...]
    points: Array  # [piece, total]
    slopes: Array  # [piece, total]: the points for each unit of the first attribute
    objects: Array  # [piece]: the source's rows in it
    importances: Array  # [total]: the mean absolute points over the source
    is_list: bool = False  # Its pieces are rules, of which the first that matches counts.

    @lazy_property
    def _lookup(self) -> tuple[list[_Axis], Array]:
        axes = [_Axis.of(attribute, self.pieces) for attribute in self.attributes]
        grid = np.zeros([axis.members.shape[1] for axis in axes], np.uint32)
        for piece in range(len(self.pieces)):
            grid[np.ix_(*(axis.members[piece] for axis in axes))] = piece
        return axes, grid

    def pieces_of(self, values: Array) -> Array:
        """[row], from values[attribute, row]."""
        if self.is_list:
            first = np.zeros(values.shape[1], np.uint32)
            for place, piece in reversed(list(enumerate(self.pieces))):
                first[np.all([own.holds(values[own.attribute]) for own in piece], axis=0)] = place
            return first
        axes, grid = self._lookup
        places: Array = axes[0].cells_of(values[self.attributes[0]])
        if len(axes) > 1:  # A table is on one attribute or two.
            places = places * grid.shape[1] + axes[1].cells_of(values[self.attributes[1]])
        found: Array = grid.ravel().take(places)
        return found

    def add_to(self, totals: Array, values: Array, pieces: Array) -> None:
        cells = np.ascontiguousarray(values[self.attributes[0]])
        _add_points(pieces, cells, self.points, self.slopes, totals)


@kernel
def _add_points(pieces: Array, cells: Array, points: Array, slopes: Array, totals: Array) -> None:
    for row, piece in enumerate(pieces):
        # A missing value is in a piece without a slope, but 0 times NaN is not 0.
        cell = cells[row] if cells[row] == cells[row] else 0.0
        if totals.shape[1] == 1:  # The usual case takes half the time without the inner loop.
            totals[row, 0] += points[piece, 0] + slopes[piece, 0] * cell
            continue
        for total in range(totals.shape[1]):
            totals[row, total] += points[piece, total] + slopes[piece, total] * cell


@dataclass(frozen=True)
class Points:
    link: Link
    base: Array  # [total]
    terms: tuple[Term, ...]
    objects: float  # The source's rows.
    ends: tuple[float, float] | None = None  # Of a number. No estimate lies beyond them.
    rarer: int = 0  # Of two classes, that whose points are shown unless the other is asked for.

    def totals(self, values: Array) -> Array:
        """[row, total], from values[attribute, row] as `Fit.read` gives them."""
        totals = np.tile(self.base, (values.shape[1], 1))
        for term in self.terms:
            term.add_to(totals, values, term.pieces_of(values))
        return totals

    def answers(self, values: Array) -> Array:
        """[row, class]: the probabilities. For a number, its estimate is the only column."""
        return self.answers_of(self.totals(values))

    def answers_of(self, totals: Array) -> Array:
        """It may overwrite the totals."""
        if self.ends is not None:
            with np.errstate(over="ignore"):
                return np.clip(np.exp(totals) if self.link == "log" else totals, *self.ends)
        if self.link == "softmax":
            totals -= totals.max(axis=1, keepdims=True)
            odds = np.exp(totals, out=totals)
        else:
            against = np.hstack([totals, -totals]) if self.link == "logit" else -totals
            odds = 1 / (1 + np.exp(against.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)))
        if self.link != "logit":
            odds /= odds.sum(axis=1, keepdims=True)
        return odds
