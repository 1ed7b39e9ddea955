"""What was learned from the earlier objects: a regression and some summaries, but no object."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from duckrough.drift.regression import VAGUE, Gaussian, Regression
from duckrough.drift.snapshot import NUMBERS, Key, Snapshot
from duckrough.drift.terms import Term, commonest
from duckrough.runtime.arrays import Array

_STRETCHES = 10
_MOST_CLASSES = 12
_MOST_COEFFICIENTS, _MOST_FEATURES = 1500, 400
_INTERACTING = 8  # The first of the selected attributes, whose products are features too.
_COPY = 0.95  # A correlation.
_LEAST_NOISE = 0.01


@dataclass(frozen=True)
class Reference:
    terms: list[Term]  # The selected attributes come first.
    target: Term | None  # Of a number.
    classes: list[float]  # Each has a regression against all others. Of two, one is enough.
    posteriors: list[Gaussian]
    noise: float  # A number's residual variance, or 0.
    deviance: float  # Of an object, if nothing predicts.
    design_effect: float = 1.0
    size: int = 0  # The objects that it was learned from,
    all_classes: Sequence[float] = ()  # and their classes.

    @classmethod
    def learn(cls, snapshot: Snapshot, selected: Sequence[str], periods: Array) -> "Reference":
        """The objects are in the source's order. `periods` has a number for each, such as a day."""
        stretches = _stretches(snapshot)
        known, counts = np.unique(snapshot.decisions, return_counts=True)
        sizes = counts / snapshot.size
        if snapshot.is_classes:
            classes = commonest(snapshot.decisions, _MOST_CLASSES if len(sizes) > 2 else 1)
            blank = cls([], None, classes, [], 0.0, float(-2 * sizes @ np.log(sizes)))
        else:
            target = Term.of(Key("", NUMBERS), True, snapshot.decisions, stretches)
            blank = cls([], target, [], [], 1.0, 1.0)
        channels = blank.observed(snapshot)
        room = min(_MOST_COEFFICIENTS // max(len(channels), 1), _MOST_FEATURES, snapshot.size // 2)
        blank = replace(blank, terms=list(_terms(snapshot, selected, stretches, room)))
        own = blank.features(snapshot)[0]
        features = np.vstack([own, levels(snapshot, periods)])
        vague = Gaussian(np.zeros(len(features)), VAGUE * np.eye(len(features)))
        noise = blank.noise
        if noise:
            fit = Regression.of(features, channels[0], vague, noise)
            left_out = fit.errors / (1 - fit.leverages.sum(axis=0))
            noise = max(float(np.mean(fit.errors * left_out)), _LEAST_NOISE)
        fits = [Regression.of(features, observed, vague, noise) for observed in channels]
        posteriors = [fit.posterior.first(len(own)) for fit in fits]
        # The intercept is the mean level.
        for posterior, fit in zip(posteriors, fits, strict=True):
            posterior.mean[0] += fit.posterior.mean[len(own) :] @ features[len(own) :].mean(axis=1)
        scores = [fit.errors * (fit.posterior.mean @ features) for fit in fits]
        centered = np.reshape([row - row.mean() for row in scores], (-1, snapshot.size))
        effect = snapshot.blocks.design_effect(centered)
        deviance = blank.deviance / (noise or 1)
        blank = replace(
            blank, size=snapshot.size, all_classes=known.tolist() if snapshot.is_classes else ()
        )
        return replace(
            blank, posteriors=posteriors, noise=noise, deviance=deviance, design_effect=effect
        )

    def observed(self, snapshot: Snapshot) -> Array:
        """[channel, object]"""
        if self.target is not None:
            return self.target.standardized(snapshot.decisions)[None]
        return np.equal.outer(self.classes, snapshot.decisions).astype(float)

    def features(self, snapshot: Snapshot) -> tuple[Array, list[slice]]:
        """[feature, object], and which of them are each term's."""
        rows, spans = [np.ones(snapshot.size)], []
        for term in self.terms:
            own = term.features(snapshot.cells(term.key))
            spans.append(slice(len(rows), len(rows) + len(own)))
            rows += own
        selected = sum(term.is_selected for term in self.terms)
        leading = [rows[span.start] for span in spans[: min(selected, _INTERACTING)]]
        rows += [first * second for first, second in combinations(leading, 2)]
        return np.array(rows, float), spans


def _terms(
    snapshot: Snapshot, selected: Sequence[str], stretches: Array, room: int
) -> Iterator[Term]:
    """Until they have `room` features. A copy would hide that a selected attribute has failed."""
    places, views = {name: place for place, name in enumerate(selected)}, []
    for key in sorted(snapshot.values, key=lambda key: places.get(key.column, len(places))):
        term = Term.of(key, key.column in places, snapshot.values[key], stretches)
        features = term.features(snapshot.values[key])
        view = features[0] - features[0].mean()
        view /= np.linalg.norm(view) or 1
        if term.is_selected:
            views.append(view)
        elif any(abs(view @ other) > _COPY for other in views):
            continue
        yield term
        if (room := room - len(features)) <= 0:
            return


def levels(snapshot: Snapshot, periods: Array) -> Array:
    """[level, object]: flags that give each period and each stretch of time its own intercept.

    So a class may get rarer at any pace, and a column that moves as slowly gets no credit for it.
    """
    distinct, places = np.unique(periods, return_inverse=True)
    groupings = [places // math.ceil(len(distinct) / (2 * _STRETCHES))]
    groupings += [axis.ids // 3 for axis in snapshot.blocks.axes if axis.is_time]
    return np.vstack([np.equal.outer(np.unique(ids), ids) for ids in groupings])


def _stretches(snapshot: Snapshot) -> Array:
    axes = snapshot.blocks.axes
    places = np.argsort(np.argsort(axes[0].order)) if axes else np.arange(snapshot.size)
    return places * _STRETCHES // snapshot.size
