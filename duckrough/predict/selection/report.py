"""`rough_importance`: why each attribute is in the selection, or is not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duckrough.options import Options
from duckrough.predict.selection.acceptance import choose
from duckrough.predict.selection.importance import Ablation, gains
from duckrough.predict.selection.model import HeldOutModel
from duckrough.predict.selection.selecting import chosen_model
from duckrough.predict.selection.suspects import unheld_warnings, warnings
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import deal
from duckrough.table.encoded import DecisionTable

_SPLITS = 3  # Each gives two selections.


@dataclass(frozen=True)
class Report:
    """The arrays have an item for each attribute."""

    chosen: list[int]
    importances: Array
    alone: Array
    stability: Array
    substitutes: dict[int, list[int]]  # Of each chosen attribute.
    warnings: dict[int, str]

    @property
    def order(self) -> list[int]:
        """The chosen attributes and then the others, each from the most important down."""
        is_other = np.bincount(self.chosen, minlength=len(self.alone)) == 0
        order: list[int] = np.lexsort((-self.alone, -self.importances, is_other)).tolist()
        return order


def report(table: DecisionTable, options: Options, keep: Sequence[int], workers: Workers) -> Report:
    model, chosen = chosen_model(table, options, keep, workers)
    ablation = Ablation(model, chosen)
    importances = ablation.importances()
    workers.stage = "scoring each attribute alone"
    alone = gains(model, model.predict([]), lambda item: model.predict([item], [item]).score)
    workers.stage = "looking for substitutes"
    substitutes = {attribute: ablation.substitutes(attribute) for attribute in chosen}
    stability = _stability(model, keep, substitutes)
    suspects = warnings(model, range(table.width), alone.max())
    suspects = unheld_warnings(model, ablation.others, alone) | suspects
    return Report(chosen, importances, alone, stability, substitutes, suspects)


def _stability(
    model: HeldOutModel, keep: Sequence[int], substitutes: dict[int, list[int]]
) -> Array:
    """On halves of the objects. A draw with replacement would make an object its own neighbour."""
    random = np.random.default_rng([model.options.seed, 1])
    halves = [half for _ in range(_SPLITS) for half in _halves(model.table, random)]
    taken = np.zeros((len(halves), model.table.width), bool)
    workers = model.workers
    workers.stage = "selecting on halves of the rows"

    def select_on(index: int) -> None:
        # A thread for each half, whose scans are too small to share out well.
        with Workers(1, lambda *_: workers.check(index / len(halves))) as own:
            taken[index, choose(model.on(halves[index], own), keep)] = True

    workers.each(select_on, len(halves), 10 * model.neighborhoods.size**2 * len(halves))
    stability: Array = taken.mean(axis=0)
    for attribute, others in substitutes.items():
        stability[attribute] = taken[:, [attribute, *others]].any(axis=1).mean()
    return stability


def _halves(table: DecisionTable, random: np.random.Generator) -> list[Array]:
    """Each in random order. They share each class evenly, or else hold whole blocks."""
    if table.blocks.are_independent:
        sides = deal(table.labels, 2, random)
    else:
        axis = table.blocks.axes[-1]
        sides = deal(np.zeros(axis.count), 2, random)[axis.ids]
    return [random.permutation(np.flatnonzero(sides == side)) for side in np.unique(sides)]
