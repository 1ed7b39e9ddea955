"""From a source to a model of any form."""

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.model import NeighborLearner, NeighborModel
from duckrough.predict.novelty import Novelty
from duckrough.predict.points.conditions import tidy_columns
from duckrough.predict.points.model import Points
from duckrough.predict.prediction import Answers, NeighborAnswers, Predictor, with_spread
from duckrough.predict.reading import read_to_predict
from duckrough.predict.rows import Rows
from duckrough.predict.scores import Scores
from duckrough.predict.stored.model import Model
from duckrough.predict.validation import Validation, learn_table, tried_splits
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.source import Source
from duckrough.table.target import Classes

_MOST_STORED_CELLS = 10_000_000  # Of the neighbours: 80 MB, which each new process must load.
_ENOUGH_TESTED = 9_900  # Rows, at which an accuracy's standard error is at most 0.005.


class Learning:
    """Each part is learned when it is first asked for."""

    def __init__(self, source: Source, options: Options, form: str, workers: Workers) -> None:
        if form != "rules" and options.max_rules is not None:
            raise RoughError(
                f"max_rules is for a list of rules, but the form is {form!r}; "
                "give form := 'rules', or drop max_rules :="
            )
        self.encoded = encoded = read_to_predict(source, options, workers)
        self.source, self.form, self._workers = encoded.source, form, workers
        self._sample = options.sample
        self.rows = Rows.of(self.source, encoded, with_blank_rows=form != "neighbors")
        self.fit = self.rows.fit
        if form == "rules" and not isinstance(self.rows.target, Classes):
            raise RoughError(
                f"rules explain classes, but the decision {shown(self.fit.decision.name)} is read "
                "as a number; explain it with rough_effects, cut it into ranges in a view, "
                "or give decision_kind := 'class'"
            )

    def keep_few_neighbors(self) -> None:
        """For a model that is to be stored."""
        self._sample = self._sample or _MOST_STORED_CELLS // len(self.rows.values)

    @lazy_property
    def _neighbors(self) -> NeighborLearner:
        return NeighborLearner(self.rows, self._sample, self._workers)

    @lazy_property
    def points(self) -> Points:
        """The model, or that part of it on which the neighbours stand."""
        if self.form == "neighbors":
            return self._neighbors.model.trend
        return learn_table(self.rows, self.form, self._workers)

    @lazy_property
    def validation(self) -> Validation:
        forms = [self.form, *["points"] * (self.form == "neighbors")]
        return Validation(self.rows, forms, self._workers, _ENOUGH_TESTED)

    def scores(self) -> dict[str, Scores]:
        """By model. Points without a term are the baseline, whatever the folds' points had."""
        scores = self.validation.scores()
        if "points" in scores and not self.points.terms:
            scores["points"] = scores["baseline"]
        return scores

    @lazy_property
    def predictor(self) -> Predictor:
        if self.form != "neighbors":
            return self.points_predictor
        return self.with_calibration(self._neighbors.calibration, self._neighbors.model)

    @lazy_property
    def points_predictor(self) -> Predictor:
        form = "points" if self.form == "neighbors" else self.form
        return self.with_calibration(self.validation.calibration(form, self.points))

    def with_calibration(
        self, calibration: Calibration | None, model: Points | NeighborModel | None = None
    ) -> Predictor:
        rows, numbers = self.rows, None
        decision = self.source.column(self.fit.decision.name, "decision")
        if isinstance(rows.target, Classes) and decision.holds_numbers:
            numbers = np.zeros(len(rows.target.names))
            numbers[rows.target.labels] = decision.on_rows(rows.positions).numbers()
        return Predictor(self.fit, model or self.points, calibration, rows.may_miss, numbers)

    def predict_own(self) -> tuple[Array, Answers]:
        """The source's rows that have a decision, each by a model that never saw it."""
        rows = self.rows
        positions, firsts = np.unique(rows.positions, return_index=True)
        nothing_new = Novelty(self.fit.names, np.zeros((len(rows.values), len(firsts)), np.int8))
        if self.form == "neighbors":
            found = self._neighbors.predict_own(firsts)
            return positions, NeighborAnswers(self.predictor, found, nothing_new)
        answers = with_spread(self.points, rows.values)
        for learned, tested in tried_splits(rows, forward=False):
            model = learn_table(rows.take(np.flatnonzero(learned)), self.form, self._workers)
            answers[tested] = with_spread(model, rows.values[:, tested])
        calibration = Calibration.of(answers, rows.target, rows.weights)
        return positions, Answers(self.with_calibration(calibration), answers[firsts], nothing_new)

    def model(self, predictor: Predictor) -> Model:
        fit = self.fit
        types = {name: self.rows.types[name] for name in (*fit.names, fit.decision.name)}
        return Model({self.form: predictor}, types, tidy_columns(self.source, fit))

    @lazy_property
    def names(self) -> pa.Array:
        """Of the rows that may be neighbours: their keys, or else their positions."""
        if self.form != "neighbors":
            return pa.array([], pa.string())
        key, positions = self.fit.options.key, self.rows.positions[self._neighbors.objects]
        if key is None:
            return pa.array(self.source.positions[positions] + 1).cast(pa.string())
        return self.source.column(key, "key").text.take(positions)
