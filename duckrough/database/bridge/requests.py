"""What a macro sends to Python, unpacked from Arrow."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from duckrough.database.bridge.links import Link
from duckrough.database.bridge.pools import Filling
from duckrough.errors import RoughError
from duckrough.files.arff import with_outputs
from duckrough.files.reader import FILE_NAME
from duckrough.options import Options
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.search.analysis import Analysis
from duckrough.sql.arrow_forms import plain_value
from duckrough.sql.inputs import refuse_wide_source
from duckrough.table.source import Source, refuse_repeated_header


@dataclass(frozen=True)
class Request:
    fields: Mapping[str, Any]  # Arrow scalars, and the pools and exchanges that they named.
    options: Options
    workers: Workers
    link: Link

    def __post_init__(self) -> None:
        if "outputs" in self.fields:
            object.__setattr__(self, "options", with_outputs(self.options, self.value("outputs")))

    def value(self, name: str) -> Any:
        return plain_value(self.fields[name])

    def is_given(self, option: str) -> bool:
        """For an option whose default in the macro is NULL."""
        return self.value("options")[option] is not None

    @lazy_property
    def source(self) -> Source:
        return self.read_source(self.options.max_objects)

    @lazy_property
    def analysis(self) -> Analysis:
        return Analysis(self.source, self.options, self.workers)

    def second(self, option: str) -> "Request | None":
        """The request for the source that an option names, if it was given."""
        if getattr(self.options, option) is None:
            return None
        return replace(self, fields={**self.fields, **dict(self.fields[option])})

    def read_source(self, max_objects: int, way_out: str = "") -> Source:
        pool: Filling = self.fields["pool"]
        refuse_wide_source(len(pool.types), self.options.attributes)
        if (size := self.value("size")) > max_objects:
            way_out = (
                way_out
                or "use sample := in rough_reduct or a view on fewer rows, or raise max_objects :="
            )
            raise RoughError(
                f"the source has {size:,} rows, and the limit is {max_objects:,}; {way_out}"
            )
        source = pool.source()
        if "source" in self.fields and re.fullmatch(FILE_NAME, str(self.value("source"))):
            refuse_repeated_header(source)
        return source
