"""The one rule for an attribute: it stays if it helps on held-out rows or blocks.

Help is a log likelihood ratio, which chance takes past log(k) in under one of k tries. So the bar
grows as the logarithm of the number of attributes that might have been picked instead.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from duckrough.predict.selection.climb import Climb
from duckrough.predict.selection.evidence import evidence, likeness
from duckrough.predict.selection.model import Model, Prediction

# The chance that noise passes, at most: in a search, and where something is known to be missing.
_RISK, _RISK_WHEN_SHORT = 0.05, 0.5
_RISK_OF_FIRST = 0.01  # That of the claim that anything predicts at all.
_CHANCE = -math.log(_RISK_WHEN_SHORT)  # In nats: a gain that may well be chance.
_MUCH_ALIKE = 0.2  # From this share of the errors on, blocks get the whole bar.
_SLIGHT = 0.01  # The share of all that is gained which a selection may leave out.
_TRIES, _TRIES_AMONG_ALIKE = 3, 12  # The quick test takes slow columns for better than they are.
_LIKELY = 1.65  # Standard errors in the quick test, below which an attribute is not tried.
_MOST_FITTED = 200  # Of more attributes, only the strongest stand for them all.


def choose(model: Model, keep: Sequence[int]) -> list[int]:
    """Those in `keep`, those that the neighbourhoods need, and then the others."""
    search = _Search(model, list(keep))
    if model.options.delta is not None:
        return search.with_neighborhoods(list(keep))
    chosen = search.pruned(search.completed(search.grown(list(keep))))
    chosen = search.with_neighborhoods(chosen)
    return [item if item in keep else model.first_twin(item, chosen) for item in chosen]


def first_bar(model: Model) -> float:
    """The evidence that a first attribute needs where blocks are counted."""
    return math.log(model.table.width / _RISK)


class _Search:
    def __init__(self, model: Model, keep: list[int]) -> None:
        self._model, self._keep, self._width = model, keep, model.table.width
        self._most = model.options.max_attributes or self._width

    def _bar(self, chosen: Collection[int], risk: float = _RISK_WHEN_SHORT) -> float:
        return math.log(max(self._width - len(chosen), 1) / (risk if chosen else _RISK_OF_FIRST))

    def _helps(self, old: Prediction, new: Prediction, bar: float, share: float = _SLIGHT) -> bool:
        model = self._model
        if new.nats - old.nats <= max(share * new.nats, bar):
            return False
        if model.table.blocks.are_independent:
            return True
        # Once something predicts, blocks can fool a search only as far as they share the errors.
        if old.attributes:
            bar = max(
                self._bar(old.attributes) * min(likeness(model, old) / _MUCH_ALIKE, 1), _CHANCE
            )
        elif len(new.attributes) == 1:
            bar = first_bar(model)
        elif model.table.blocks.axes[0].is_time:  # Its evidence allows for coincidence already.
            bar = first_bar(model) + math.log(self._width)
        return evidence(model, old, new) > bar

    def _is_new(self, attribute: int, chosen: list[int]) -> bool:
        original = self._model.copies.original(attribute, chosen)
        return attribute not in chosen and original == attribute

    def grown(self, chosen: list[int]) -> list[int]:
        """Add attributes that the remaining errors vary with, while one helps beyond doubt."""
        model, failed = self._model, np.zeros(self._width, bool)
        tries = _TRIES if model.table.blocks.are_independent else _TRIES_AMONG_ALIKE
        while len(chosen) < self._most:
            model.workers.stage = f"choosing attribute {len(chosen) + 1}"
            old = model.predict(chosen)
            deviations = np.where(failed, 0, model.cells.evidence(old.errors).deviations)
            deviations[chosen] = 0
            order = np.argsort(-deviations, kind="stable")[: np.sum(deviations > _LIKELY)].tolist()
            passed: dict[int, float] = {}
            likely = (item for item in order if self._is_new(item, chosen))
            for _, item in zip(range(tries), likely, strict=False):
                # The quick test is too coarse to tell close rivals apart.
                if passed and (
                    chosen or len(passed) == _TRIES or deviations[item] < 0.9 * deviations.max()
                ):
                    break
                new = model.predict([*chosen, item])
                if self._helps(old, new, self._bar(chosen, _RISK)):
                    passed[item] = new.nats
                else:
                    failed[item] = True
            if not passed:
                break
            chosen = [*chosen, max(passed, key=passed.__getitem__)]
        return chosen

    def completed(self, chosen: list[int]) -> list[int]:
        """Add attributes until the selection is as good as all, within chance or slightly."""
        model, everything = self._model, list(range(self._width))
        if chosen:  # Those that show nothing, alone or beside the chosen, would only blur the aim.
            errors = model.response.observed, model.predict(chosen).errors
            deviations = np.maximum(*(model.cells.evidence(own).deviations for own in errors))
            likely = np.argsort(-deviations, kind="stable")[: np.sum(deviations > _LIKELY)]
            everything = sorted({*chosen, *likely[:_MOST_FITTED].tolist()})
        elif self._width > _MOST_FITTED:
            return chosen  # The strongest of so many would seem to predict by chance.
        if len(chosen) >= self._most:
            return chosen
        model.workers.stage = "comparing with all attributes"
        whole, effects = model.predict(everything), model.folds.effects(everything)
        for item in sorted(effects, key=effects.__getitem__, reverse=True):
            old, longer = model.predict(chosen), [*chosen, item]
            bar = _CHANCE if chosen else -math.log(_RISK_OF_FIRST)
            if len(chosen) >= self._most or not self._helps(old, whole, bar):
                break
            if not self._is_new(item, chosen):
                continue
            if model.is_related[item] or (
                effects[item] > _CHANCE
                and self._helps(old, model.predict(longer), self._bar(chosen, _RISK), 0)
            ):
                chosen = longer
        return chosen

    def pruned(self, chosen: list[int], core: Sequence[int] = ()) -> list[int]:
        """Drop the attributes that no longer help, the weakest first."""
        model, effects = self._model, self._model.folds.effects(chosen)
        stayed = 0
        for item in sorted(set(chosen).difference(self._keep, core), key=effects.__getitem__):
            rest = [other for other in chosen if other != item]
            # What is related to the decision by itself is no noise, however many were tried.
            own, bar = ((), 0.0) if model.is_related[item] else (core, self._bar(rest))
            old, new = model.predict(rest, own), model.predict(chosen, own)
            if not self._helps(old, new, bar, _SLIGHT / len(chosen)):
                chosen = rest
            elif (stayed := stayed + model.is_related[item]) == _TRIES:
                break
        return chosen

    def with_neighborhoods(self, chosen: list[int]) -> list[int]:
        """Add those of the climb's attributes that help, as the sides of an either-or do."""
        model, core = self._model, []
        for item in dict.fromkeys(Climb(model, self._keep).run()):
            core.append(model.copies.original(item, chosen))
        model.workers.stage = "testing on held-out rows"
        core = list(dict.fromkeys(core))

        def predict(core: list[int]) -> Prediction:
            return model.predict([*core, *chosen], core)

        # Neighbours predict each other, so chance gains twice as much.
        bar = 2 * self._bar(chosen, _RISK)
        while new := [item for item in core if item not in chosen]:
            whole, old = predict(core), predict([item for item in core if item in chosen])
            if not self._helps(old, whole, bar * (1 if chosen else min(len(new), 2))):
                break
            rests = [[item for item in core if item != leaver] for leaver in new]
            rests.sort(key=lambda rest: -predict(rest).nats)
            needless = (rest for rest in rests if not self._helps(predict(rest), whole, bar))
            rest = next(needless, None) if len(chosen) + len(new) <= self._most else rests[0]
            if rest is None:
                return self.pruned(list(dict.fromkeys([*self._keep, *core, *chosen])), core)
            core = rest
        return list(
            dict.fromkeys([*self._keep, *(item for item in core if item in chosen), *chosen])
        )
