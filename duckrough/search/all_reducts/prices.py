"""Costs as whole numbers, so that sums are exact and 0.1 + 0.2 ties with 0.3."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array

UNLIMITED = 2**62


class Prices:
    """A set's price orders it by cost, and then by size. No attribute has the price 0."""

    def __init__(self, costs: Sequence[float]) -> None:
        written = [Fraction(repr(cost)) for cost in costs]
        self._sizes = len(costs) + 1
        digits = math.log10(UNLIMITED / 2 / self._sizes) - math.log10(math.ceil(sum(written)) or 1)
        self._unit = Fraction(10) ** -math.floor(digits)
        units = [round(cost / self._unit) for cost in written]
        for cost, count in zip(written, units, strict=True):
            if abs(count * self._unit - cost) > cost / 10**9:
                raise RoughError(
                    f"costs from {float(cost):g} to {max(costs):g} cannot be added up exactly; "
                    "round them, or name the dearest columns in exclude := [...]"
                )
        prices = [count * self._sizes + 1 for count in units]
        self._factor = math.gcd(*prices)
        self.each: Array = np.array([price // self._factor for price in prices], np.int64)

    def costs(self, prices: Array) -> Array:
        """The costs of sets that have these prices."""
        distinct, position = np.unique(self._units(prices), return_inverse=True)
        costs: Array = np.array([float(int(count) * self._unit) for count in distinct])[position]
        return costs

    def cost_at_most(self, prices: Array, price: int) -> Array:
        """Whether each set costs no more than any set of that price or a higher one."""
        return self._units(prices) <= min(price * self._factor // self._sizes, UNLIMITED)

    def _units(self, prices: Array) -> Array:
        units: Array = prices * self._factor // self._sizes
        return units
