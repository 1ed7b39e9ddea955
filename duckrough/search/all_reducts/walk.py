"""A depth-first walk through the minimal sets that meet some demands, up to a price.

On crisp pairs this is Murakami and Uno's MMCS: branch on the open pair that leaves the fewest
choices, and turn back as soon as a chosen attribute is the only help of no pair. Here a pair may
also need several attributes, and a branch ends where its budget cannot meet some pair's need.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import RADIUS
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import lowest_bit
from duckrough.search.all_reducts.demands import Demands, pair_bits

_WORK_PER_CALL = 3_000_000  # Roughly in weights read: about a hundredth of a second.
_PAIRS_PER_CHOICE = 64
_ROUNDING = RADIUS * 1e-7  # Bounds are summed in floats, and must err towards going on.
_SOLVED, _HOPELESS = -1, -2
_OPEN, _NO_PARTER, _ONE_PARTER = range(3)


class Ceiling(NamedTuple):
    """Wanted are sets under a price, and those at it that precede `members` in column order."""

    price: int
    members: Array


class _Node(NamedTuple):
    """What follows from the decisions so far."""

    chosen: Array  # [depth]: as long as a set may be
    is_chosen: Array  # [attribute]
    is_free: Array  # [attribute]: neither chosen nor ruled out
    needs: Array  # [pair]: what an open pair still needs
    pairs: Array  # [depth, kind, word]: those open, and those that none or one chosen parts alone
    witnesses: Array  # [depth]: the pair that last showed that attribute to be needed
    claims: Array  # [attribute]: marks those that the running lower bound has used
    helpers: Array  # Room for one pair's free helpers,
    weight_sums: Array  # and for their running sums.
    price_sums: Array


class Walk:
    """Its place is a trail of decisions alone, so the demands may grow on the way."""

    def __init__(self, prices: Array, max_size: int | None = None) -> None:
        self._prices, self._max_size = prices, max_size or len(prices)
        self._trail = np.empty(len(prices), np.int64)  # a: chosen. ~a: ruled out.
        self._length = 0
        self.is_on_a_set = False  # Cleared by the caller, it makes the walk go on from that set.
        self.is_over = False

    def advance(self, demands: Demands, ceiling: Ceiling, most: int) -> Array:
        """[set, attribute]: the sets on a short stretch, which ends once it has `most`."""
        width = len(self._prices)
        node = _Node(
            chosen=np.empty(min(self._max_size, width), np.int64),
            is_chosen=np.zeros(width, bool),
            is_free=np.ones(width, bool),
            needs=demands.needs.copy(),
            pairs=np.empty((min(self._max_size, width) + 1, 3, demands.helped.shape[1]), np.int64),
            witnesses=np.zeros(width, np.int64),
            claims=np.full(width, -1),
            helpers=np.empty(width, np.int64),
            weight_sums=np.zeros(width + 1),
            price_sums=np.zeros(width + 1, np.int64),
        )
        node.pairs[0] = pair_bits(np.ones((len(demands.needs), 1), bool))
        node.pairs[0, _ONE_PARTER] = 0
        found = np.empty((most, width), bool)
        self._length, count, self.is_over = _walk(
            demands, self._prices, ceiling, self._trail, self._length, self.is_on_a_set, node, found
        )
        self.is_on_a_set = count == most
        return found[:count]


@inlined
def _choose(demands: Demands, node: _Node, depth: int, attribute: int) -> None:
    node.chosen[depth], node.is_chosen[attribute], node.is_free[attribute] = attribute, True, False
    before, after, parted = node.pairs[depth], node.pairs[depth + 1], demands.parted[attribute]
    for word in range(len(parted)):
        after[_OPEN, word] = before[_OPEN, word] & ~parted[word]
    for word in range(len(parted)):
        none, one = before[_NO_PARTER, word], before[_ONE_PARTER, word]
        after[_NO_PARTER, word] = none & ~parted[word]
        after[_ONE_PARTER, word] = one & ~parted[word] | none & parted[word]
    _shift_needs(demands, node, depth, -1)


@inlined
def _shift_needs(demands: Demands, node: _Node, depth: int, sign: int) -> None:
    """Count the attribute chosen at a depth towards the pairs that it only helps, or undo that."""
    attribute = node.chosen[depth]
    helped, parted = demands.helped[attribute], demands.parted[attribute]
    for word in range(len(helped)):
        waiting = node.pairs[depth, _OPEN, word] & helped[word] & ~parted[word]
        closed = 0
        while waiting:
            bit = lowest_bit(waiting)
            waiting &= waiting - 1
            node.needs[word * 64 + bit] += sign * demands.weights[word * 64 + bit, attribute]
            closed |= (node.needs[word * 64 + bit] <= 0) << bit
        if closed:
            node.pairs[depth + 1, _OPEN, word] &= ~closed


@inlined
def _depends_on(demands: Demands, node: _Node, depth: int, pair: int, attribute: int) -> bool:
    """Whether an attribute helps a pair that the other chosen ones leave open."""
    need = demands.needs[pair]
    for other in node.chosen[:depth]:
        need -= demands.weights[pair, other] * (other != attribute)
        if need <= 0:
            return False
    return bool(demands.weights[pair, attribute] > 0)


@inlined
def _is_needed(demands: Demands, node: _Node, depth: int, position: int) -> bool:
    attribute, pairs = node.chosen[position], node.pairs[depth]
    if _depends_on(demands, node, depth, node.witnesses[position], attribute):
        return True
    helped, parted = demands.helped[attribute], demands.parted[attribute]
    for word in range(len(helped)):
        waiting = parted[word] & pairs[_ONE_PARTER, word] | helped[word] & pairs[_NO_PARTER, word]
        while waiting:
            pair = word * 64 + lowest_bit(waiting)
            waiting &= waiting - 1
            if _depends_on(demands, node, depth, pair, attribute):
                node.witnesses[position] = pair
                return True
    return False


@inlined
def _useful_helpers(
    demands: Demands, prices: Array, node: _Node, pair: int, count: int, budget: int, enough: int
) -> int:
    """How many of a pair's free helpers can be the best one chosen, counted up to `enough`.

    One can if it meets the need together with those after it, even if they are sold in fractions.
    """
    weights, spent = node.weight_sums, node.price_sums
    for rank in range(count):
        weights[rank + 1] = weights[rank] + demands.weights[pair, node.helpers[rank]]
        spent[rank + 1] = spent[rank] + prices[node.helpers[rank]]
    stop = 0
    for rank in range(min(count, enough)):
        while stop < count and spent[stop + 1] - spent[rank] <= budget:
            stop += 1
        reach = weights[stop] - weights[rank]
        if stop < count:
            share = (budget - spent[stop] + spent[rank]) / (spent[stop + 1] - spent[stop])
            reach += share * (weights[stop + 1] - weights[stop])
        if reach < node.needs[pair] - _ROUNDING:
            return rank
    return min(count, enough)


@inlined
def _next_attribute(
    demands: Demands, prices: Array, node: _Node, depth: int, budget: int, mark: int
) -> tuple[int, int]:
    """The best helper of the open pair that has the fewest, and the work of finding it."""
    best, fewest, least_price, seen, work = _SOLVED, len(prices) + 1, 0, 0, 0
    for word in range(node.pairs.shape[2]):
        waiting = node.pairs[depth, _OPEN, word]
        while waiting:
            pair = word * 64 + lowest_bit(waiting)
            waiting &= waiting - 1
            count, is_claimed = 0, False
            for helper in demands.helpers[pair, : demands.helper_counts[pair]]:
                attribute = np.uint32(helper)
                is_usable = node.is_free[attribute] & (prices[attribute] <= budget)
                node.helpers[np.uint64(count)] = attribute
                count += is_usable
                is_claimed |= is_usable & (node.claims[attribute] == mark)
            work += demands.helper_counts[pair]
            if not demands.is_crisp[pair]:
                count = _useful_helpers(demands, prices, node, pair, count, budget, fewest)
            elif count and not is_claimed:
                # Pairs that have no helper in common each cost their cheapest.
                least_price += prices[node.helpers[0]]
                for attribute in node.helpers[:count]:
                    node.claims[attribute] = mark
                seen -= 1  # It has paid for its look.
            if not count or least_price > budget:
                return _HOPELESS, work
            if count < fewest:
                best, fewest = node.helpers[0], count
            seen += 1
            if fewest == 1 or seen == _PAIRS_PER_CHOICE:
                return best, work
    return best, work


@inlined
def _may_precede(demands: Demands, node: _Node, depth: int, members: Array) -> bool:
    """Of two sets of one size, that one comes first which has the first column that differs."""
    for attribute in range(len(members)):
        may_have = node.is_chosen[attribute]
        if node.is_free[attribute]:
            for word in range(node.pairs.shape[2]):
                may_have |= node.pairs[depth, _OPEN, word] & demands.helped[attribute, word] != 0
        if may_have != members[attribute]:
            return bool(may_have)
    return False


@kernel
def _walk(
    demands: Demands,
    prices: Array,
    ceiling: Ceiling,
    trail: Array,
    length: int,
    turns_back: bool,
    node: _Node,
    found: Array,
) -> tuple[int, int, bool]:
    """Gives the trail's new length, the number of sets found, and whether the walk is over."""
    depth = spent = count = work = 0
    for step in trail[:length]:
        if step < 0:
            node.is_free[~step] = False
        else:
            _choose(demands, node, depth, step)
            depth, spent = depth + 1, spent + prices[step]
    while turns_back or work < _WORK_PER_CALL:
        if turns_back:
            while length and trail[length - 1] < 0:
                length -= 1
                node.is_free[~trail[length]] = True
            if not length:
                return 0, count, True
            attribute, depth = trail[length - 1], depth - 1
            _shift_needs(demands, node, depth, 1)
            trail[length - 1], node.is_chosen[attribute] = ~attribute, False
            spent -= prices[attribute]
        budget = ceiling.price - spent - (not _may_precede(demands, node, depth, ceiling.members))
        if depth == len(node.chosen):
            budget = min(budget, 0)
        attribute, effort = _next_attribute(demands, prices, node, depth, budget, work)
        work += effort + 50 + node.pairs.shape[2]
        turns_back = attribute < 0
        if attribute == _SOLVED and budget >= 0:
            for column in range(len(prices)):
                found[count, column] = node.is_chosen[column]
            count += 1
            if count == len(found):
                break
        elif attribute >= 0:
            _choose(demands, node, depth, attribute)
            trail[length] = attribute
            length, depth, spent = length + 1, depth + 1, spent + prices[attribute]
            for position in range(depth - 1):
                if not _is_needed(demands, node, depth, position):
                    turns_back = True
                    break
    return length, count, False
