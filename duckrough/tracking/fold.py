"""A fold: takes in what changed in a tracked table, and keeps its reduct up to the goal."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from duckrough.measures.registry import MEASURE_TYPES
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem, describe, grow, prune
from duckrough.table.decision import refuse_many_classes
from duckrough.table.fitting import Labelled, kept_attributes
from duckrough.table.source import Source
from duckrough.tracking.comparison import Comparison, column_types
from duckrough.tracking.increments import Increment, granulate
from duckrough.tracking.objects import CurrentObjects, Difference, Granules, StoredObjects
from duckrough.tracking.state import State


@dataclass(frozen=True)
class Revision:
    """The objects after a fold. Without a difference they replace all stored ones."""

    objects: CurrentObjects
    difference: Difference | None
    full: Granules
    reduct: Granules
    first_new_id: int
    history: dict[str, Any]


class Fold:
    def __init__(
        self, source: Source, options: Options, stored: StoredObjects, workers: Workers
    ) -> None:
        self._source, self._options, self._stored, self._workers = source, options, stored, workers
        self._started = time.perf_counter()

    def run(self, state: State | None, rebuild: bool) -> tuple[State, Revision | None]:
        """The new state, and the revision of the objects unless nothing changed."""
        if state is None:
            return self._refit(Labelled(self._source, self._options), None, deleted=0)
        comparison = Comparison(self._source, self._options, state, self._stored, self._workers)
        if rebuild or comparison.needs_refit:
            return self._refit(comparison.labelled, state, comparison.count_deleted())
        difference = comparison.difference
        if comparison.joining:
            objects = comparison.widened()
            state = replace(state, types=comparison.types, fit=objects.fit)
            return self._revise(state, objects, None, len(difference.deleted), "folded")
        state = replace(
            state,
            types=comparison.types,
            fit=replace(difference.current.fit, roles=comparison.roles),
        )
        if not difference:
            return state, None
        return self._revise(
            state, difference.current, difference, len(difference.deleted), "folded"
        )

    def _refit(
        self, labelled: Labelled, earlier: State | None, deleted: int
    ) -> tuple[State, Revision]:
        objects = CurrentObjects(labelled, labelled.fit(), self._workers)
        state = State(objects.fit, column_types(self._source), objects.table.size)
        if earlier is not None:
            state = replace(
                state,
                reduct=earlier.reduct,
                batch=earlier.batch,
                next_object_id=earlier.next_object_id,
            )
        return self._revise(
            state, objects, None, deleted, "built" if earlier is None else "rebuilt"
        )

    def _revise(
        self,
        state: State,
        objects: CurrentObjects,
        difference: Difference | None,
        deleted: int,
        action: str,
    ) -> tuple[State, Revision]:
        table, options = objects.table, self._options
        refuse_many_classes(
            state.fit.decision.name, int(np.count_nonzero(table.class_sizes)), table.size
        )
        problem = Problem(table, options, self._workers)
        keep = kept_attributes(self._source, state.fit, options, may_wait=True)
        start = [table.names.index(name) for name in state.reduct] if action == "folded" else []
        everything = range(table.width)

        self._workers.stage = "counting neighbours"
        reduct = None
        if difference is None:
            full = granulate(problem.space, everything, options)
        else:
            increment = Increment(difference, problem)
            full = increment.update(everything, self._stored.granules())
            reduct = (
                full
                if len(start) == table.width
                else increment.update(start, self._stored.granules("reduct_"))
            )
            problem.measure.remember(start, self._merit(reduct))
        problem.measure.remember(everything, self._merit(full))

        chosen = grow(problem, list(dict.fromkeys([*start, *keep])))
        scores: list[float | None]
        if chosen == start and action == "folded":
            scores = [None if step else problem.score([]) for step in range(len(chosen))] + [
                problem.score(chosen)
            ]
        else:
            chosen = prune([problem], chosen, keep)
            scores = list(describe([problem], chosen).scores)
        if reduct is None or chosen != start:
            self._workers.stage = "counting neighbours on the reduct"
            reduct = (
                full if len(chosen) == table.width else granulate(problem.space, chosen, options)
            )

        names = [table.names[attribute] for attribute in chosen]
        written = table.size if difference is None else len(difference.inserted)
        revised = replace(
            state,
            reduct=names,
            scores=scores,
            full_score=problem.score(everything),
            batch=state.batch + 1,
            next_object_id=state.next_object_id + written,
        )
        history = self._history(state, revised, table.size, deleted, action)
        return revised, Revision(objects, difference, full, reduct, state.next_object_id, history)

    def _merit(self, granules: Granules) -> int:
        neighbors, same_class = granules.counts
        kind = MEASURE_TYPES[self._options.measure]
        return kind.merit_of_counts(neighbors, same_class, self._options.beta)

    def _history(
        self, before: State, after: State, objects: int, deleted: int, action: str
    ) -> dict[str, Any]:
        # Under a new fit fewer rows may be objects, though none was deleted.
        deleted = max(deleted, len(self._stored.ids) - objects)
        return {
            "batch": after.batch,
            "folded_at": datetime.now(UTC).replace(tzinfo=None),
            "inserted": objects - len(self._stored.ids) + deleted,
            "deleted": deleted,
            "objects": objects,
            "action": action,
            "attributes": after.reduct,
            "added": [name for name in after.reduct if name not in before.reduct],
            "removed": [name for name in before.reduct if name not in after.reduct],
            "score": after.scores[-1],
            "full_score": after.full_score,
            "seconds": time.perf_counter() - self._started,
        }
