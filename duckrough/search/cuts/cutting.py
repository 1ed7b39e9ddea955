"""From a source to the intervals of each of its numeric attributes."""

from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.analysis import Analysis
from duckrough.search.cuts.discernibility import discernibility_cuts
from duckrough.search.cuts.labels import Intervals
from duckrough.search.cuts.mdl import mdl_cuts
from duckrough.table.attributes import NumericAttribute
from duckrough.table.columns import MISSING_CODE


class _Ranked(NamedTuple):
    ranks: Array  # [object]
    least: Array  # [rank]: the least value that has it, and the greatest. They differ in a bin.
    greatest: Array

    @classmethod
    def of(cls, numbers: Array, keys: Array) -> "_Ranked":
        """Ranks by `keys`, which rise with the numbers."""
        order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
        is_first, is_last = np.ones((2, len(order)), bool)
        is_first[1:] = is_last[:-1] = keys[order[1:]] != keys[order[:-1]]
        ranks = np.full(len(numbers), MISSING_CODE, np.int32)
        ranks[order] = np.cumsum(is_first) - 1
        return cls(ranks, numbers[order[is_first]], numbers[order[is_last]])

    def gap(self, cut: int) -> tuple[float, float]:
        return float(self.greatest[cut]), float(self.least[cut + 1])


def cut_attributes(analysis: Analysis) -> dict[str, Intervals]:
    table, source, workers = analysis.table, analysis.source, analysis.workers
    numeric = {
        position: attribute
        for position, attribute in enumerate(analysis.fit.attributes)
        if isinstance(attribute, NumericAttribute)
    }
    if not numeric:
        return {}
    positions, cost = list(numeric), 200 * len(numeric) * table.size

    def rank(index: int) -> _Ranked:
        position = positions[index]
        # Scaling may round two numbers into one, so they are read again.
        (numbers,) = analysis.fit.project([position]).read(source, analysis.rows)
        return _Ranked.of(numbers, table.values[position] if analysis.options.bins else numbers)

    workers.stage = "choosing cuts"
    ranked: list[_Ranked] = workers.each(rank, len(numeric), cost)
    ranks = [item.ranks for item in ranked]
    if analysis.options.method == "mdl":
        cuts = workers.each(lambda at: mdl_cuts(ranks[at], table.labels, workers), len(ranks), cost)
    else:
        cuts = discernibility_cuts(ranks, _uncut_codes(analysis), table.labels, workers)
    found = {}
    for attribute, item, own in zip(numeric.values(), ranked, cuts, strict=True):
        column = source.column(attribute.name, "attributes")
        found[attribute.name] = Intervals(column, attribute, [item.gap(cut) for cut in own])
    return found


def _uncut_codes(analysis: Analysis) -> list[Array]:
    """What tells objects apart before any cut: their categories, and which values they lack."""
    table, codes = analysis.table, []
    for attribute, values in zip(analysis.fit.attributes, table.values, strict=True):
        is_missing = np.isnan(values)
        if not isinstance(attribute, NumericAttribute):
            own = np.where(is_missing, MISSING_CODE, values).astype(np.int32)
            codes.append(own if table.match_missing else own - MISSING_CODE)
        elif is_missing.any() and not table.match_missing:
            codes.append(is_missing.astype(np.int32))
    return codes
