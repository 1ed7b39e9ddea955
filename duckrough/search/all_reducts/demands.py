"""What pairs of objects demand of a reduct.

Each attribute has a weight in a pair: its term in the pair's distance. A set of attributes parts
the pair if its weights add up to the pair's need. In a *crisp* pair each weight is all or nothing,
and the attributes that have one are the textbook's discernibility set.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import APART, Ruler, exact_term
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel

_MOST_CELLS = 4_000_000


class Demands(NamedTuple):
    """Pairs, with those that are hardest to part first. Attributes in `keep` are counted in."""

    needs: Array  # [pair]
    weights: Array  # [pair, attribute], none over the need
    hardness: Array  # [pair]: lower is harder
    helpers: Array  # [pair, rank]: attributes by falling weight for their price
    helper_counts: Array  # [pair]: how many of them have a weight
    is_crisp: Array  # [pair]
    helped: Array  # [attribute, word]: the bits of the pairs in which it has a weight
    parted: Array  # [attribute, word]: and of those that it parts alone

    @classmethod
    def of(cls, needs: Array, weights: Array, prices: Array) -> "Demands":
        helpers = np.argsort(-weights / prices, axis=1, kind="stable").astype(np.int32)
        return cls._sorted(needs, weights, hardness(needs, weights), helpers)

    def joined(self, others: "Demands") -> "Demands":
        """Past the memory's budget, the easiest of the present pairs make room."""
        room = max(_MOST_CELLS // self.weights.shape[1], 256)
        own, new = self[:4], others[:4]
        return self._sorted(*(np.concatenate([a[:room], b]) for a, b in zip(own, new, strict=True)))

    @classmethod
    def _sorted(cls, needs: Array, weights: Array, hardness: Array, helpers: Array) -> "Demands":
        order = np.argsort(hardness, kind="stable")
        needs, weights = needs[order], weights[order]
        helps, parts = weights > 0, weights == needs[:, None]
        return cls(
            needs,
            weights,
            hardness[order],
            helpers[order],
            helps.sum(axis=1),
            (helps == parts).all(axis=1),
            pair_bits(helps),
            pair_bits(parts),
        )


def crisp(sets: Array) -> tuple[Array, Array]:
    """The needs and weights of pairs, from the [pair, attribute] that tell which part them."""
    return np.full(len(sets), APART), sets.astype(np.int64) * APART


def hardness(needs: Array, weights: Array) -> Array:
    """How many times over all attributes together part each pair."""
    times: Array = weights.sum(axis=1, dtype=float) / needs
    return times


def pair_bits(flags: Array) -> Array:
    """[pair, row] of booleans as [row, word] of bits."""
    padded = np.zeros((flags.shape[1], -(-len(flags) // 64) * 64), bool)
    padded[:, : len(flags)] = flags.T
    return np.packbits(padded, axis=1, bitorder="little").view(np.int64)


def weigh(ruler: Ruler, is_kept: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """The needs and weights of pairs that the kept attributes do not part."""
    weights = np.empty((len(first), len(is_kept)), np.int64)
    _weigh(ruler, first, second, weights)
    needs = APART - weights[:, is_kept].sum(axis=1)
    return needs, np.minimum(weights * ~is_kept, needs[:, None])


@kernel
def _weigh(ruler: Ruler, first: Array, second: Array, weights: Array) -> None:
    for pair in range(len(first)):
        for attribute in range(weights.shape[1]):
            weights[pair, attribute] = exact_term(ruler, attribute, first[pair], second[pair])
