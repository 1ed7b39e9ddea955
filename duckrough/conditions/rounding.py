"""Round cut points, in a column's own units."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal, localcontext
from itertools import permutations

import numpy as np

from duckrough.conditions.rule import Comparison, Condition, Operator
from duckrough.runtime.arrays import Array
from duckrough.table.attributes import NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.columns import EXACT

_EXACT_WHOLES = 1e15  # Below this, a float holds every whole number.
_CALENDAR_UNITS = ("Y", "M", "D", "h", "m", "s")


@dataclass(frozen=True)
class Units:
    """How the numbers of one attribute are written."""

    sql_type: str
    offset: int
    bins: Array | None = None  # [least or greatest value, bin]. Cuts then lie between bins.

    @classmethod
    def of(cls, attribute: NumericAttribute, sql_type: str, bins: Array | None = None) -> "Units":
        """`sql_type` is that of its column. A part of a date's calendar is a whole number."""
        is_part = isinstance(attribute, CalendarAttribute)
        return cls("BIGINT" if is_part else sql_type, attribute.offset, bins)

    @property
    def is_calendar(self) -> bool:
        return self.sql_type.startswith(("DATE", "TIMESTAMP")) and self.sql_type != "TIMESTAMP_NS"

    @property
    def is_whole(self) -> bool:
        return self.sql_type.endswith(("INT", "INTEGER"))

    def roundest(self, low: Array, high: Array) -> Array:
        """For each range, the roundest number in it, ends included."""
        low, high = np.nan_to_num(low), np.nan_to_num(high)
        with np.errstate(all="ignore"):
            if self.is_calendar:
                moments = high.astype("M8[s]")
                starts = [moments.astype(f"M8[{unit}]").astype("M8[s]") for unit in _CALENDAR_UNITS]
                tried = np.array(starts).astype(float)
            else:
                tens = 10.0 ** (np.floor(np.log10(high - low)) + np.array([[2], [1], [1], [0]]))
                steps = np.array([[1], [1], [0.5], [1]])
                wholes = np.floor(high / tens / steps + 1e-9) * steps
                # A tenth is no exact float, so to divide by ten gives a nearer one.
                tried = np.where(tens < 1, wholes / np.rint(1 / tens), wholes * tens) + 0.0
            tried = np.vstack([tried, high])
            if self.sql_type == "FLOAT":
                tried[:-1] = tried[:-1].astype(np.float32)
        is_inside = (low <= tried) & (tried <= high)
        found: Array = tried[is_inside.argmax(axis=0), np.arange(len(low))]
        return found.astype(np.float32).astype(float) if self.sql_type == "FLOAT" else found

    def round_forms(
        self, comparison: Comparison, below: float, above: float
    ) -> Iterator[Comparison]:
        """The comparison with cuts near the gap between two values, the roundest first.

        At least one of them parts the two.
        """
        if self.bins is not None:
            place = np.searchsorted(self.bins[0], below)
            below, above = float(self.bins[1, place]), float(self.bins[0, place + 1])
        is_upper = comparison.is_upper_bound
        operators: tuple[Operator, ...] = ("<=", "<") if is_upper else (">=", ">")
        inside, outside = (below, above) if is_upper else (above, below)
        nearby = self._dates if self.is_calendar else self._numbers
        for cut in (*nearby(inside, outside), inside):
            for operator in operators:
                form = comparison._replace(operator=operator, cut=cut)
                if self.bins is None or parts(form, below, above):
                    yield form

    def _numbers(self, inside: float, outside: float) -> list[float]:
        """The two nearest multiples of ... 10, 5, 1, 0.5 and so on. Ties go to the inside."""
        kind = np.float32 if self.sql_type == "FLOAT" else np.float64
        with localcontext(EXACT), np.errstate(over="ignore"):
            ends = [Decimal(str(kind(end))) + self.offset for end in (inside, outside)]
            middle, top = (ends[0] + ends[1]) / 2, max(map(abs, ends)).adjusted() + 1
            cuts = []
            for power in range(top, (ends[0] - ends[1]).adjusted() - 2, -1):
                for step in (Decimal(1).scaleb(power), Decimal(5).scaleb(power - 1)):
                    lower = (middle / step).to_integral_value("ROUND_FLOOR") * step
                    cuts += sorted(
                        (lower, lower + step),
                        key=lambda cut: (abs(cut - middle), abs(cut - ends[0])),
                    )
            return [float(kind(float(cut - self.offset))) for cut in dict.fromkeys(cuts)]

    @staticmethod
    def _dates(inside: float, outside: float) -> list[float]:
        """The nearest starts of a year, a month and so on, in seconds since 1970."""
        middle = np.datetime64(int((inside + outside) // 2), "s")
        starts = [
            middle.astype(f"M8[{unit}]") + step for unit in _CALENDAR_UNITS for step in (0, 1)
        ]
        return [float(start.astype("M8[s]").astype(np.int64)) for start in starts]


def parts(comparison: Comparison, below: float, above: float) -> bool:
    """Whether the comparison holds for just one of two values."""
    return bool(comparison.holds(np.array([below, above])).sum() == 1)


def with_equalities(condition: Condition, units: Mapping[int, Units]) -> Condition:
    """Two bounds that leave one whole number, as in `month >= 4 AND month < 5`, become `=`."""
    bounds = [item for item in condition if item.has_cut and abs(item.cut) < _EXACT_WHOLES]
    for low, high in permutations(bounds, 2):
        is_range = low.attribute == high.attribute and high.is_upper_bound > low.is_upper_bound
        if is_range and units[low.attribute].is_whole:
            first = math.ceil(low.cut) if low.operator == ">=" else math.floor(low.cut) + 1
            last = math.floor(high.cut) if high.operator == "<=" else math.ceil(high.cut) - 1
            if first == last:
                others = (item for item in condition if item not in (low, high))
                condition = (*others, Comparison(low.attribute, "=", float(first)))
    return condition


def snap_to_bins(cells: Array, bins: Array) -> Array:
    """Give each value the least of its bin, in place. Returns each bin's least and greatest."""
    present = ~np.isnan(cells)
    _, places = np.unique(bins[present], return_inverse=True)
    sizes, ordered = np.bincount(places), np.sort(cells[present])
    ends = np.stack([ordered[np.cumsum(sizes) - sizes], ordered[np.cumsum(sizes) - 1]])
    cells[present] = ends[0, places]
    return ends
