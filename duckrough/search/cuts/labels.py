"""Cut points in a column's own units, and the SQL that names a cell's interval."""

from decimal import Decimal
from itertools import pairwise

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Comparison
from duckrough.conditions.wording import wording
from duckrough.sql.names import identifier, literal
from duckrough.table.attributes import NumericAttribute
from duckrough.table.columns import EXACT, Column


class Intervals:
    """An interval has its upper end, and not its lower one."""

    def __init__(
        self, column: Column, attribute: NumericAttribute, gaps: list[tuple[float, float]]
    ) -> None:
        """`gaps` are the values below and above each cut, as the attribute reads them."""
        self._column, self._attribute = column, attribute
        self._float = np.float32 if column.sql_type == "FLOAT" else np.float64
        self._cuts = [self._midway(below, above) for below, above in gaps]

    @property
    def cuts(self) -> list[float]:
        return [float(self._as_written(cut)) for cut in self._cuts]

    @property
    def expression(self) -> str:
        column, cuts = self._column, self._cuts
        tests = [Comparison(0, "<=", cut) for cut in cuts]
        tests.append(Comparison(0, ">", cuts[-1]) if cuts else Comparison(0, "present"))
        ends = pairwise(["-inf", *map(self._label, cuts), "inf"])
        names = [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in ends]
        writer = wording(column, self._attribute)
        cases = [
            f"WHEN {writer.sql(test)} THEN {literal(name)}"
            for test, name in zip(tests, names, strict=True)
        ]
        # Later rows may have a NaN where these have none, and SQL puts it above all numbers.
        if column.kind == "text" or column.sql_type in ("FLOAT", "DOUBLE"):
            cell = identifier(column.name)
            number = f"TRY_CAST({cell} AS DOUBLE)" if column.kind == "text" else cell
            cases.insert(0, f"WHEN NOT isfinite({number}) THEN NULL")
        return f"CASE {' '.join(cases)} END"

    def _midway(self, below: float, above: float) -> float:
        """Halved as decimals, so that 0.15 lies between 0.1 and 0.2."""
        low, high = (Decimal(str(self._float(end))) for end in (below, above))
        cut = float(self._float(float(EXACT.divide(EXACT.add(low, high), 2))))
        return cut if below <= cut < above else below  # No float may lie between the two.

    def _as_written(self, cut: float) -> Decimal:
        return EXACT.add(Decimal(str(self._float(cut))), self._attribute.offset).normalize(EXACT)

    def _label(self, cut: float) -> str:
        if Units(self._column.sql_type, 0).is_calendar and cut % 1 == 0:
            return str(np.datetime64(int(cut), "s")).replace("T", " ").removesuffix(" 00:00:00")
        number = self._as_written(cut)
        return f"{number:f}" if -9 < number.adjusted() < 21 else f"{number:e}"
