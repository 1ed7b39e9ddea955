"""The one rule for an attribute: it stays if it helps on held-out rows or blocks, beyond chance.

Evidence is in nats, and chance takes it past log(k) in under one of k tries. So the bar grows as
the logarithm of the number of attributes that might have been picked instead.
"""

import math
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from duckrough.predict.selection.climb import climb
from duckrough.predict.selection.evidence import evidence, intraclass_correlation
from duckrough.predict.selection.model import HeldOutModel, Prediction
from duckrough.runtime.arrays import Array

# The chance that noise passes, at most: in a search, and where something is known to be missing.
_RISK, _RISK_WHEN_SHORT = 0.05, 0.5
_RISK_OF_FIRST = 0.01  # That of the claim that anything predicts at all.
_CHANCE = -math.log(_RISK_WHEN_SHORT)  # In nats: a gain that may well be chance.
_SLIGHT = 0.01  # The share of all that is gained which a selection may leave out.
# Attributes that are fitted in one step. Among alike rows the quick test overrates slow columns,
# so more are tried.
_TRIES, _TRIES_AMONG_ALIKE = 3, 12
_LIKELY = math.log(10)  # The surprise in the quick test, below which an attribute shows nothing.
_MOSTLY = 0.5  # Blocks that share so much of the errors get the whole bar.
_CLOSE = 0.8  # With this share of the greatest surprise, an attribute is a rival for first place.
_MOST_FITTED = 200  # Of more attributes, only the strongest stand for them all.


def choose(model: HeldOutModel, keep: Sequence[int]) -> list[int]:
    """Those in `keep`, those that the neighbourhoods need, and then the others."""
    search = _Acceptance(model, list(keep))
    if model.options.delta is not None:
        return search.with_neighborhoods(list(keep))
    grown = search.grown(list(keep))
    # Pruning may drop the first for a partner that then fails alone, though the first has passed.
    chosen = search.with_neighborhoods(search.pruned(search.completed(grown)) or grown[:1])
    return [item if item in keep else model.first_twin(item, chosen) for item in chosen]


def first_bar(model: HeldOutModel) -> float:
    """The evidence that a first attribute needs where blocks are counted."""
    return math.log(model.table.width / _RISK)


def _strongest(surprises: Array, least: float) -> list[int]:
    order: list[int] = np.argsort(-surprises, kind="stable")[: np.sum(surprises > least)].tolist()
    return order


class _Acceptance:
    def __init__(self, model: HeldOutModel, keep: list[int]) -> None:
        self._model, self._keep, self._width = model, keep, model.table.width
        self._most = model.options.max_attributes or self._width

    def _bar(self, chosen: Collection[int], risk: float = _RISK_WHEN_SHORT) -> float:
        return math.log(max(self._width - len(chosen), 1) / risk)

    def _bar_to_join(self, chosen: Collection[int]) -> float:
        return self._bar(chosen, _RISK if chosen else _RISK_OF_FIRST)

    def _helps(self, old: Prediction, new: Prediction, bar: float, share: float = _SLIGHT) -> bool:
        """Whether the added attributes gain over `bar` nats, and over a `share` of all gained."""
        model, gain, added = self._model, new.nats - old.nats, new.attributes - old.attributes
        if gain <= max(share * new.nats, min(bar, _CHANCE)):
            return False
        # Folds learn from fewer rows than the quick test sees, so that is often the surer.
        is_plain = len(added) == 1 and model.options.delta is None
        if gain <= bar and not (is_plain and model.surprises(old)[min(added)] > bar):
            return False
        are_independent = model.table.blocks.are_independent
        return are_independent or evidence(model, old, new) > self._bar_of_blocks(old, new, bar)

    def _bar_of_blocks(self, old: Prediction, new: Prediction, bar: float) -> float:
        """The evidence that is needed where blocks are counted, if rows need `bar`."""
        model = self._model
        if old.attributes:
            # Once something predicts, the few blocks need pass only about half the bar. And they
            # can fool a search only as far as they share the errors.
            shared = min(intraclass_correlation(model, old) / _MOSTLY, 1)
            return max(max(self._bar(old.attributes), bar / 2) * shared, _CHANCE)
        if len(new.attributes) == 1:
            return first_bar(model)
        # The evidence of a series allows for coincidence already, so only the pairs are counted.
        is_series = model.table.blocks.axes[0].is_time
        return first_bar(model) + math.log(self._width) if is_series else bar

    def grown(self, chosen: list[int], core: Sequence[int] = ()) -> list[int]:
        """Add attributes that the remaining errors vary with beyond chance, while one helps.

        If there are neighbourhoods, each joins them too.
        """
        model, failed = self._model, np.zeros(self._width, bool)
        tries = _TRIES if model.table.blocks.are_independent else _TRIES_AMONG_ALIKE
        while len(chosen) < self._most:
            model.workers.stage = f"choosing attribute {len(chosen) + 1}"
            old, bar = model.predict(chosen, core), self._bar_to_join(chosen)
            surprises = np.where(failed, 0, model.surprises(old))
            others = (item for item in _strongest(surprises, bar) if model.is_new(item, chosen))
            likely = list(islice(others, tries))
            passed: dict[int, float] = {}
            for item in likely:
                # The quick test is too coarse to tell close rivals for the first place apart.
                is_rival = not chosen and surprises[item] > _CLOSE * surprises[likely[0]]
                if passed and (len(passed) == _TRIES or not is_rival):
                    break
                new = model.predict([*chosen, item], core and [*core, item])
                if self._helps(old, new, bar):
                    passed[item] = new.nats
                elif chosen:  # The bar for the first place is higher, so to miss it is not final.
                    failed[item] = True
            if not passed:
                break
            best = max(passed, key=passed.__getitem__)
            chosen, core = [*chosen, best], core and [*core, best]
        return chosen

    def completed(self, chosen: list[int]) -> list[int]:
        """Add attributes until the selection is as good as all, within chance or slightly."""
        model, everything = self._model, list(range(self._width))
        if chosen:  # Those that show nothing alone, beside the chosen or beside all blur the aim.
            surprises = np.maximum(*(model.surprises(model.predict(own)) for own in ([], chosen)))
            partial = model.sample_cells.partial_tests(model.neighborhoods.response.observed)
            surprises = np.maximum(surprises, partial * (partial > self._bar(chosen, _RISK)))
            everything = sorted({*chosen, *_strongest(surprises, _LIKELY)[:_MOST_FITTED]})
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
            if not model.is_new(item, chosen):
                continue
            # All together have shown that something predicts, so the first needs no higher bar.
            bar, others = self._bar(chosen, _RISK), [own for own in everything if own != item]
            if (
                model.is_related[item]
                or (effects[item] > _CHANCE and self._helps(old, model.predict(longer), bar, 0))
                # One of many parts of a sum shows clearly only beside all the others.
                or (effects[item] > bar and self._helps(model.predict(others), whole, bar, 0))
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
        model, proposed = self._model, climb(self._model, self._keep)
        core = list(dict.fromkeys(model.copies.original(item, chosen) for item in proposed))
        model.workers.stage = "testing on held-out rows"

        def predict(core: list[int]) -> Prediction:
            return model.predict([*core, *chosen], core)

        # Neighbours predict each other, so chance gains twice as much.
        bar = 2 * self._bar_to_join(chosen)
        while new := [item for item in core if item not in chosen]:
            whole, old = predict(core), predict([item for item in core if item in chosen])
            if not self._helps(old, whole, bar * (1 if chosen else min(len(new), 2))):
                break
            rests = [[item for item in core if item != leaver] for leaver in new]
            rests.sort(key=lambda rest: evidence(model, predict(rest), whole))
            needless = (rest for rest in rests if not self._helps(predict(rest), whole, bar))
            rest = next(needless, None) if len(chosen) + len(new) <= self._most else rests[0]
            if rest is None:
                chosen = self.pruned(list(dict.fromkeys([*self._keep, *core, *chosen])), core)
                return chosen if model.options.delta is not None else self.grown(chosen, core)
            core = rest
        return list(
            dict.fromkeys([*self._keep, *(item for item in core if item in chosen), *chosen])
        )
