"""Cross-validation: each fold is predicted by models that have seen none of its rows."""

from dataclasses import replace

import numpy as np

from duckrough.errors import RoughError
from duckrough.models.neighbors.model import NeighborModel
from duckrough.models.rules.learning import RuleLearner
from duckrough.models.samples import balanced_weights, deal, draw, row_weights
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.fit import Fit
from duckrough.table.fitting import Labelled, decision_table
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers

MODELS = ("baseline", "rules", "neighbors")
_SAMPLE = 50_000
_LEAST_CHANCE = 1e-6  # A class that a fold never saw must not make the log loss infinite.

Scores = dict[str, float]


def cross_validate(
    source: Source, options: Options, workers: Workers
) -> tuple[Fit, int, dict[str, Scores]]:
    """The whole table's fit, the number of objects that were tested, and each model's scores."""
    whole = decision_table(source, options)
    random = np.random.default_rng(options.seed)
    drawn, weights = draw(
        whole.table.labels, row_weights(source)[whole.rows], options.sample or _SAMPLE, random
    )
    if options.folds > len(drawn):
        raise RoughError(
            f"folds is {options.folds:,}, but there are {len(drawn):,} objects; use fewer folds"
        )
    rows, target = whole.rows[drawn], whole.table.target.take(drawn)
    options = replace(options, decision=whole.fit.decision.name, sample=None)
    folds = deal(target.labels, options.folds, random)
    answers: dict[str, Array] = {}
    for fold in range(options.folds):
        tested = folds == fold
        taught, test = source.take(rows[~tested]), source.take(rows[tested])
        with _within(workers, f"fold {fold + 1} of {options.folds}") as own_workers:
            found = _predictions(taught, weights[~tested], test, whole.fit, options, own_workers)
        for model, own in found.items():
            answers.setdefault(model, np.empty((len(rows), *own.shape[1:])))[tested] = own
    scores = {
        model: _number_scores(own, target)
        if isinstance(target, Numbers)
        else _class_scores(own, target, weights, options.balanced)
        for model, own in answers.items()
    }
    return whole.fit, len(rows), scores


def _within(workers: Workers, step: str) -> Workers:
    """Workers whose stages are shown as parts of a step."""

    def checkpoint(stage: str, done: float) -> None:
        workers.stage = f"{step}, {stage}"
        workers.check(done)

    return Workers(workers.threads, checkpoint)


def _predictions(
    taught: Source, weights: Array, test: Source, roles: Fit, options: Options, workers: Workers
) -> dict[str, Array]:
    """Only the columns' roles and words come from the whole table, and they owe nothing to the
    decision. Decided in a fold, a row counter with holes would pass for an attribute."""
    encoded = Labelled(taught, options, roles.decision).fit_ranges(roles, roles.names)
    table, found = encoded.table, {}
    if isinstance(table.target, Numbers):
        found["baseline"] = np.full(test.size, (table.target.values / table.size).sum())
    else:
        learner = RuleLearner(taught, encoded, options, workers, weights)
        found["rules"] = learner.ordered().probabilities(test)
        shares = np.bincount(table.labels, weights, len(table.classes)) / weights.sum()
        if options.balanced:
            weights = balanced_weights(table.labels, weights)
            # The tie among the classes goes to the most frequent.
            shares = (shares > 0) / np.count_nonzero(shares) + 1e-12 * shares
        found["baseline"] = np.tile(shares, (test.size, 1))
    neighbors = NeighborModel(table, weights, None, options.seed, workers)
    return found | {"neighbors": neighbors.predict(encoded.fit.encode_rows(test), workers).answers}


def _class_scores(chances: Array, target: Classes, weights: Array, balanced: bool) -> Scores:
    labels = target.labels
    is_right = chances.argmax(axis=1) == labels
    even = balanced_weights(labels, weights)
    losses = -np.log(np.maximum(chances[np.arange(len(labels)), labels], _LEAST_CHANCE))
    return {
        "accuracy": float(np.average(is_right, weights=weights)),
        "balanced_accuracy": float(np.average(is_right, weights=even)),
        "log_loss": float(np.average(losses, weights=even if balanced else weights)),
        "standard_error": _standard_error(is_right, even if balanced else weights),
    }


def _number_scores(estimates: Array, target: Numbers) -> Scores:
    size = np.abs(target.values).max() or 1.0  # Squares must not overflow.
    numbers = target.values / size
    errors, spreads = (estimates / size - numbers) ** 2, (numbers - numbers.mean()) ** 2
    if not spreads.any():
        return {}
    unexplained = errors.sum() / spreads.sum()
    pulls = (errors - unexplained * spreads) / spreads.mean()  # The delta method.
    return {"r2": 1 - unexplained, "standard_error": _standard_error(pulls, np.ones(len(pulls)))}


def _standard_error(terms: Array, weights: Array) -> float:
    deviations = weights * (terms - np.average(terms, weights=weights))
    return float(np.sqrt(deviations @ deviations) / weights.sum())
