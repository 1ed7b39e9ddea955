"""Cross-validation: each fold is predicted by models that have seen none of its rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from duckrough.errors import RoughError
from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.model import NeighborLearner
from duckrough.predict.points.learning import learn_points
from duckrough.predict.points.model import Points
from duckrough.predict.prediction import Predictor, with_spread
from duckrough.predict.rows import Rows
from duckrough.predict.rules.learning import RuleLearner
from duckrough.predict.scores import Scores, class_scores, number_scores
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split
from duckrough.table.target import Numbers

MODELS = ("baseline", "rules", "neighbors", "points")
_SAMPLE = 50_000  # Rows, on which an accuracy's standard error is about 0.002 at most.
_FEWEST_LEARNED_PERIODS = 2  # A model's own trials learn from one period and test on another.


def learn_table(rows: Rows, form: str, workers: Workers) -> Points:
    """A model of the form `points` or `rules`, neither of which keeps a row."""
    if form == "rules":
        return RuleLearner(rows, workers).ordered().as_points()
    return learn_points(rows.drawn(rows.fit.options.sample, _random(rows)), workers)


def tried_splits(rows: Rows, forward: bool) -> list[Split]:
    split = rows.blocks.forward_splits if forward else rows.blocks.splits
    splits = split(rows.target.labels, rows.fit.options.folds, _random(rows))
    return [split for split in splits if split.learned.any() and split.tested.any()]


def _random(rows: Rows) -> np.random.Generator:
    return np.random.default_rng(rows.fit.options.seed)


class Validation:
    def __init__(
        self, rows: Rows, forms: Sequence[str], workers: Workers, enough: int = _SAMPLE
    ) -> None:
        """Of independent rows, no further fold is tested once `enough` have been."""
        options = rows.fit.options
        rows = rows.drawn(options.sample or _SAMPLE, _random(rows))
        self._rows = replace(rows, fit=replace(rows.fit, options=replace(options, sample=None)))
        is_number = isinstance(rows.target, Numbers)
        self._forms = [form for form in forms if form != "rules" or not is_number]
        self._workers, self._splits = workers, tried_splits(rows, forward=True)
        if rows.blocks.are_independent and options.sample is None:
            tested = np.cumsum([split.tested.sum() for split in self._splits])
            self._splits = self._splits[: np.searchsorted(tested, enough) + 1]

    @lazy_property
    def _tested(self) -> Rows:
        return self._rows.take(np.concatenate([np.flatnonzero(own) for _, own in self._splits]))

    @property
    def objects(self) -> int:
        return self._tested.size

    @lazy_property
    def _answers(self) -> dict[str, Array]:
        """By model, for the tested rows."""
        workers, count = self._workers, len(self._splits)
        ended: list[int] = []

        def fold(number: int) -> dict[str, Array]:
            def checkpoint(stage: str, done: float) -> None:
                workers.stage = f"fold {number + 1} of {count}, {stage}"
                workers.check(len(ended) / count)

            with Workers(max(workers.threads // count, 1), checkpoint) as own:
                found = self._predicted(self._splits[number], own)
            ended.append(number)
            return found

        folds = workers.each(fold, count, 1000 * self._rows.values.size)
        workers.check(1)
        return {model: np.concatenate([own[model] for own in folds]) for model in folds[0]}

    def _predicted(self, split: Split, workers: Workers) -> dict[str, Array]:
        # Only the columns' roles and categories come from the whole table. In a fold's rows, a
        # row counter has holes, and would pass for an attribute.
        rows, values = self._rows.take(np.flatnonzero(split.learned)), self._rows.values
        values = values.compress(split.tested, axis=1)
        if isinstance(rows.target, Numbers):
            usual = (rows.counts / rows.counts.sum()) @ rows.target.values[:, None]
        else:  # A tie among balanced classes goes to the most frequent.
            usual = rows.class_sizes * (rows.class_weights + 1e-12) / rows.weights.sum()
        found = {"baseline": np.tile(usual, (values.shape[1], 1))}
        if "neighbors" in self._forms:
            rows = rows.with_own_ranges()
            model = NeighborLearner(rows, None, workers).model
            answers = Predictor(rows.fit, model, None, rows.may_miss, None).predict(values, workers)
            estimates = answers.estimates
            found["neighbors"] = answers.chances if estimates is None else estimates[:, None]
            found["points"] = with_spread(model.trend, values)
        for form in self._forms:
            if form not in found:
                found[form] = with_spread(learn_table(rows, form, workers), values)
        return found

    def calibration(self, form: str, final: Points) -> Calibration | None:
        if not self._splits:
            return None
        rows, tested = self._rows, self._tested
        held_out = Calibration.of(self._answers[form], tested.target, tested.weights)
        return held_out.widened(with_spread(final, rows.values), rows.target, rows.weights)

    def scores(self) -> dict[str, Scores]:
        """By model."""
        self._refuse_many_folds()
        tested = self._tested
        if isinstance(tested.target, Numbers):
            return {model: number_scores(own[:, 0], tested) for model, own in self._answers.items()}
        folds = np.cumsum([split.tested.sum() for split in self._splits])[:-1]
        return {model: class_scores(own, tested, folds) for model, own in self._answers.items()}

    def _refuse_many_folds(self) -> None:
        folds, objects, blocks = self._rows.fit.options.folds, self._rows.size, self._rows.blocks
        if folds > objects:
            raise RoughError(
                f"folds is {folds:,}, but there are {objects:,} objects; use fewer folds"
            )
        for axis in blocks.axes:
            most = axis.count - (_FEWEST_LEARNED_PERIODS + axis.gap) * axis.is_time
            if folds > most:
                remedy = f"give folds := {most}" if most > 1 else "give rows of a longer span"
                raise RoughError(
                    f"folds is {folds:,}, but there are only {axis.count} "
                    f"{'periods' if axis.is_time else 'groups'} {axis.origin}; {remedy}"
                )
        if not self._splits:
            raise RoughError(
                f"no fold has rows both to learn from and to test ({blocks.held_out}); "
                "give only one of time := and groups :=, or more rows"
            )
