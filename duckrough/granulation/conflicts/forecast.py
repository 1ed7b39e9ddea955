"""Random samples of the conflicts, and what they tell of the rounds to come."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.plan import Field
from duckrough.granulation.conflicts.race import Race
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs

_PICKS_PER_PART = 100_000


def draw_sample(space: Space, attributes: Sequence[int], rate: float) -> ConflictList:
    """Each conflict is drawn a Poisson number of times, `rate` on average, and on its own."""
    table = space.table
    order = np.argsort(table.labels.astype(np.min_scalar_type(len(table.classes))), kind="stable")
    enemies = np.repeat(np.cumsum(table.class_sizes) - table.class_sizes, table.class_sizes)
    parts = int(table.enemy_pairs * rate / _PICKS_PER_PART) + 1

    def draw(part: int) -> PairBuffer:
        random = np.random.default_rng()  # A fresh seed, so that no table can be made to suit it.
        earlier = enemies[part::parts]  # Each object picks among those of the earlier classes.
        picks = random.poisson(earlier * rate)
        picked = empty_pairs(size := int(picks.sum()))
        picked.first[:size], picked.distance[:size] = order[part::parts].repeat(picks), 0
        picked.second[:size] = order[(random.random(size) * earlier.repeat(picks)).astype(np.intp)]
        return ConflictList(space, (), [picked]).narrowed(attributes).parts[0]

    drawn = space.workers.each(draw, parts, 50 * _PICKS_PER_PART * parts)
    return ConflictList(space, tuple(attributes), drawn, rate)


class Forecast:
    """It draws a larger sample whenever that pays."""

    def __init__(self, space: Space, race: Race) -> None:
        self._space, self._race, self._drawn = space, race, 0
        self._fields: dict[frozenset[int], Field] = {}
        self.samples: list[ConflictList] = []  # The last two drawn, and the last one narrowed.

    def field(self, chosen: Sequence[int], others: list[int], load: plan.Load) -> Field:
        """Of the round that adds one of the others to the chosen."""
        key, sample = frozenset(chosen), self._sample_on(chosen)
        field = self._fields.get(key) or Field(others, 0.0, 1 / len(others))
        while len(field.contenders) > 1:
            if sample is not None and sample.rate > field.rate:
                field, self.samples[-1] = self._race.on_sample(
                    sample, field.contenders, self._drawn
                )
                continue
            rate, _ = plan.next_sample(load, self._space.table.width, field)
            if not rate:
                break
            sample = self.add(draw_sample(self._space, chosen, rate))
        self._fields[key] = field
        return field

    def load_after(self, chosen: Sequence[int], load: plan.Load) -> plan.Load:
        """From the load without the last of the chosen."""
        sample = self._sample_on(chosen) or self.add(
            draw_sample(self._space, chosen, plan.least_rate(load))
        )
        return load.after(sample.high_estimate)

    def add(self, sample: ConflictList) -> ConflictList:
        self._drawn += 1
        self.samples = [*self.samples[-2:-1], sample, sample]
        return sample

    def _sample_on(self, chosen: Sequence[int]) -> ConflictList | None:
        """Narrowing leaves a sample of the new conflicts, at the same rate."""
        usable = [sample for sample in self.samples if set(chosen).issuperset(sample.attributes)]
        if not usable:
            return None
        self.samples[-1] = max(usable, key=lambda kept: (kept.rate, -kept.size)).narrowed(chosen)
        return self.samples[-1]
