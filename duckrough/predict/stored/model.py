"""All that `rough_fit` learns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from duckrough.predict.prediction import Learning, Predictor, object_names
from duckrough.predict.rules.learning import RuleLearner
from duckrough.predict.rules.model import RuleModel
from duckrough.predict.stored.profile import Profile, profiles_of
from duckrough.runtime.workers import Workers
from duckrough.table.columns import Column
from duckrough.table.date_text import as_iso
from duckrough.table.fit import Encoded, Fit
from duckrough.table.source import Source

MOST_CELLS = 10_000_000  # Of the reference rows, unless `sample` says how many to keep.


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    rules: RuleModel
    profiles: list[Profile]
    types: dict[str, str]  # Of the source's columns.
    date_formats: dict[str, str]  # Of a text file's columns, by lower-case name.
    key: str | None
    names: pa.Array  # [reference row]: its key, or else its position
    coverage: float

    @classmethod
    def learned(
        cls, source: Source, encoded: Encoded, date_formats: Mapping[str, str], workers: Workers
    ) -> "Model":
        fit, options = encoded.fit, encoded.fit.options
        names = object_names(source, encoded)
        most = options.sample or MOST_CELLS // encoded.table.width
        predictor = Learning(source, encoded, workers, sample=most).predictor
        kept = predictor.model.objects
        return cls(
            replace(predictor, model=replace(predictor.model, objects=np.arange(len(kept)))),
            RuleLearner(source, encoded, workers).model(),
            profiles_of(source, encoded, workers),
            {name: source.types[name] for name in (*fit.names, fit.decision.name)},
            dict(date_formats),
            options.key,
            names.take(kept),
            options.coverage,
        )

    @property
    def fit(self) -> Fit:
        return self.predictor.fit

    def with_dates_read(self, new: Source) -> Source:
        """The source's file has shown whether 01/02 is in January."""

        def read(column: Column) -> Column:
            date_format = self.date_formats.get(column.name.lower())
            if date_format is None or column.kind != "text":
                return column
            return Column(column.name, "VARCHAR", as_iso(column.text, date_format))

        return Source(list(map(read, new.columns)))
