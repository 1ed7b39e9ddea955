"""Cross-validation: each fold is predicted by models that have seen none of its rows."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.errors import RoughError
from duckrough.predict.prediction import Learning
from duckrough.predict.rules.learning import RuleLearner
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks
from duckrough.table.fit import Encoded
from duckrough.table.fitting import Labelled
from duckrough.table.sampling import draw
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers

MODELS = ("baseline", "rules", "neighbors")
_SAMPLE = 50_000
_LEAST_CHANCE = 1e-6  # A class that a fold never saw must not make the log loss infinite.
_FEWEST_LEARNED_PERIODS = 2  # A model is itself calibrated on one period by another.

Scores = dict[str, float]


@dataclass(frozen=True)
class Validation:
    objects: int  # That were tested.
    scores: dict[str, Scores]  # By model.


def cross_validate(source: Source, whole: Encoded, workers: Workers) -> Validation:
    options = whole.fit.options
    random = np.random.default_rng(options.seed)
    drawn, weights = draw(
        whole.table.labels, source.weights[whole.rows], options.sample or _SAMPLE, random
    )
    rows, target = whole.rows[drawn], whole.table.target.take(drawn)
    blocks = whole.table.blocks.take(drawn)
    _refuse_many_folds(options.folds, len(drawn), blocks)
    fit = replace(
        whole.fit, options=replace(options, decision=whole.fit.decision.name, sample=None)
    )
    splits = blocks.forward_splits(target.labels, options.folds, random)
    splits = [split for split in splits if split.learned.any() and split.tested.any()]
    if not splits:
        raise RoughError(
            f"no fold has rows both to learn from and to test ({blocks.held_out}); "
            "give only one of time := and groups :=, or more rows"
        )
    answers: dict[str, Array] = {}
    for fold, (learned, tested) in enumerate(splits):
        training = source.take(rows[learned])
        # Only the columns' roles and words come from the whole table. Decided in a fold, a row
        # counter with holes would pass for an attribute.
        encoded = Labelled(training, fit.options, fit.decision).fit_ranges(fit, fit.names)
        table = replace(encoded.table, blocks=blocks.take(np.flatnonzero(learned)[encoded.rows]))
        with _within(workers, fold, len(splits)) as own_workers:
            found = _predictions(
                training,
                replace(encoded, table=table),
                weights[learned],
                source.take(rows[tested]),
                own_workers,
            )
        for model, own in found.items():
            answers.setdefault(model, np.empty((len(rows), *own.shape[1:])))[tested] = own
        workers.check((fold + 1) / len(splits))
    objects = np.flatnonzero(np.any([split.tested for split in splits], axis=0))
    target, blocks = target.take(objects), blocks.take(objects)
    scores = {
        model: _number_scores(own[objects], target, blocks)
        if isinstance(target, Numbers)
        else _class_scores(own[objects], target, weights[objects], blocks, options.balanced)
        for model, own in answers.items()
    }
    return Validation(len(objects), scores)


def _refuse_many_folds(folds: int, objects: int, blocks: Blocks) -> None:
    if folds > objects:
        raise RoughError(f"folds is {folds:,}, but there are {objects:,} objects; use fewer folds")
    for axis in blocks.axes:
        most = axis.count - (_FEWEST_LEARNED_PERIODS + axis.gap) * axis.is_time
        if folds > most:
            remedy = f"give folds := {most}" if most > 1 else "give rows of a longer span"
            raise RoughError(
                f"folds is {folds:,}, but there are only {axis.count} "
                f"{'periods' if axis.is_time else 'groups'} {axis.origin}; {remedy}"
            )


def _within(workers: Workers, fold: int, folds: int) -> Workers:
    """Workers whose stages are shown as parts of a fold. The bar shows the folds that are done."""

    def checkpoint(stage: str, done: float) -> None:
        workers.stage = f"fold {fold + 1} of {folds}, {stage}"
        workers.check(fold / folds)

    return Workers(workers.threads, checkpoint)


def _predictions(
    training: Source, encoded: Encoded, weights: Array, test: Source, workers: Workers
) -> dict[str, Array]:
    table, predictor = encoded.table, Learning(training, encoded, workers, weights).predictor
    answers = predictor.predict(test, workers)
    if isinstance(table.target, Numbers):
        mean = (table.target.values / table.size).sum()
        return {"baseline": np.full(test.size, mean), "neighbors": np.asarray(answers.estimates)}
    # A tie among balanced classes goes to the most frequent.
    shares = predictor.model.shares + 1e-12 * np.bincount(table.labels, weights, len(table.classes))
    return {
        "baseline": np.tile(shares, (test.size, 1)),
        "rules": RuleLearner(training, encoded, workers, weights).ordered().probabilities(test),
        "neighbors": answers.chances,
    }


def _class_scores(
    chances: Array, target: Classes, weights: Array, blocks: Blocks, balanced: bool
) -> Scores:
    labels = target.labels
    is_right = chances.argmax(axis=1) == labels
    even = weights / np.bincount(labels, weights)[labels]
    losses = -np.log(np.maximum(chances[np.arange(len(labels)), labels], _LEAST_CHANCE))
    return {
        "accuracy": float(np.average(is_right, weights=weights)),
        "balanced_accuracy": float(np.average(is_right, weights=even)),
        "log_loss": float(np.average(losses, weights=even if balanced else weights)),
        "standard_error": blocks.mean(is_right, even if balanced else weights).error,
    }


def _number_scores(estimates: Array, target: Numbers, blocks: Blocks) -> Scores:
    size = np.abs(target.values).max() or 1.0  # Squares must not overflow.
    numbers = target.values / size
    errors, spreads = (estimates / size - numbers) ** 2, (numbers - numbers.mean()) ** 2
    if not spreads.any():
        return {}
    unexplained = errors.sum() / spreads.sum()
    pulls = (errors - unexplained * spreads) / spreads.mean()  # The delta method.
    return {"r2": 1 - unexplained, "standard_error": blocks.mean(pulls).error}
