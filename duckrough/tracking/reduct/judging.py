"""A reduct's scores and its goal, from the sums of the stored counts alone."""

import numpy as np

from duckrough.measures.base import lowest_merit
from duckrough.measures.registry import MEASURE_TYPES
from duckrough.runtime.arrays import Array
from duckrough.table.decision import refuse_many_classes
from duckrough.table.fitting import kept_attributes
from duckrough.tracking.delivery import source_of
from duckrough.tracking.reduct.state import State


def attributes_to_keep(state: State) -> list[int]:
    options = state.fit.options
    if not options.keep:
        return []
    return kept_attributes(source_of(None, state.types, 0), state.fit, options, may_wait=True)


def refuse_continuous(state: State, class_sizes: Array) -> None:
    classes, objects = int(np.count_nonzero(class_sizes)), int(class_sizes.sum())
    refuse_many_classes(state.fit.decision.name, classes, objects)


class Merits:
    """Of no attribute, of all, and of the state's reduct. It is given the last two."""

    def __init__(self, state: State, class_sizes: Array, merits: Array) -> None:
        self._state, self._class_sizes = state, class_sizes
        options = state.fit.options
        self._measure = MEASURE_TYPES[options.measure]
        sizes, classes = np.unique(class_sizes, return_counts=True)
        everyone = np.array([class_sizes.sum()])
        self.empty = sum(
            int(size * times) * self._measure.merit_of_counts(everyone, size[None], options.beta)
            for size, times in zip(sizes, classes, strict=True)
        )
        full, reduct = merits.tolist()
        self.full = full if state.fit.attributes else self.empty
        self.reduct = reduct if state.reduct else self.empty

    @property
    def meet_the_goal(self) -> bool:
        state = self._state
        goal = lowest_merit(self.full, self.empty, state.fit.options.tolerance)
        return self.reduct >= goal and set(attributes_to_keep(state)) <= set(state.reduct)

    @property
    def full_score(self) -> float:
        return self._score(self.full)

    @property
    def step_scores(self) -> list[float | None]:
        """The counts tell only those of no attribute and of the last step."""
        steps = range(len(self._state.reduct))
        return [
            *(None if step else self._score(self.empty) for step in steps),
            self._score(self.reduct),
        ]

    def _score(self, merit: int) -> float:
        return self._measure.score_of(merit, self._class_sizes)
