"""A model as it is kept: by `rough_fit` in a database, or by an estimator in a pickle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.predict.points.conditions import Conditions, PlainConditions
from duckrough.predict.points.effects import Effects
from duckrough.predict.points.expression import Expression
from duckrough.predict.points.model import Points
from duckrough.predict.prediction import Predictor
from duckrough.predict.stored.profile import Profile
from duckrough.table.columns import Column
from duckrough.table.date_text import as_iso
from duckrough.table.fit import Fit
from duckrough.table.source import Source


@dataclass(frozen=True)
class Model:
    # By form. The first is the model's own, and any others are parts of it that can stand alone.
    predictors: Mapping[str, Predictor]
    types: Mapping[str, str]  # Of the source's columns.
    tidy: Sequence[str] = ()  # Those of them that conditions may compare as they stand.
    names: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))  # Of the neighbours.
    profiles: list[Profile] = field(default_factory=list)
    date_formats: Mapping[str, str] = field(default_factory=dict)  # By a file's lower-case names.
    key: str | None = None
    coverage: float = 0.9

    @property
    def form(self) -> str:
        return next(iter(self.predictors))

    @property
    def fit(self) -> Fit:
        return self.predictors[self.form].fit

    def predictor(self, form: str | None = None) -> Predictor:
        if form is not None and form not in self.predictors:
            forms = " or ".join(map(repr, self.predictors))
            raise RoughError(
                f"the model has the form {forms}, not {form!r}; fit one with form := {form!r}"
            )
        return self.predictors[form or self.form]

    def points(self, form: str | None = None) -> Points:
        model = self.predictor(form).model
        if not isinstance(model, Points):
            others = [f"form := {own!r}" for own in self.predictors if own != "neighbors"]
            raise RoughError(
                "a model of the form 'neighbors' compares a row with stored rows, so it cannot be "
                f"written as SQL or as points; give {' or '.join(others)} for that part alone"
            )
        return model

    def expression(self, form: str | None = None, dialect: str = "duckdb") -> Expression:
        return Expression(self.points(form), Conditions(self.fit, self.types, dialect))

    def effects(self, form: str | None = None) -> Effects:
        conditions = PlainConditions(self.fit, self.types, self.tidy)
        return Effects(self.points(form), self.fit, conditions)

    def with_dates_read(self, new: Source) -> Source:
        """In the formats of the source's file, which has shown whether 01/02 is in January."""

        def read(column: Column) -> Column:
            date_format = self.date_formats.get(column.name.lower())
            if date_format is None or column.kind != "text":
                return column
            return Column(column.name, "VARCHAR", as_iso(column.text, date_format))

        return Source(list(map(read, new.columns)))
