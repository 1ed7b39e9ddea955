"""Keys and dependencies: the reducts of a table without a decision."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import TYPE_CHECKING

import pyarrow as pa

from duckrough.database.bridge.pools import Keeping
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import accepting, function, unset, variant
from duckrough.errors import RoughError
from duckrough.files.reader import FILE_NAME, table_query
from duckrough.runtime.clock import Clock, start_clock
from duckrough.runtime.lazy import pc
from duckrough.runtime.workers import Workers
from duckrough.sql.names import ascii_lower, identifier
from duckrough.table.columns import Column
from duckrough.table.source import Source, refuse_repeated_header

if TYPE_CHECKING:
    from duckrough.search.keys.partitions import Partitions

_SHARED = "attributes exclude tolerance max_attributes max_seconds max_objects"
_VARIANTS = (
    variant("tolerance", default=0.01, help="The share of the rows that may break it."),
    variant("max_objects", default=10_000_000),
)
_MAX_SIZE = "A set has at most this many columns."
_NO_ROWS = {"complete": [True], "note": "the source has no rows"}
_OUT_OF_TIME = "none was found in time; raise max_seconds, or name fewer attributes"
_SEARCH_SHARE = 0.75  # Of `max_seconds`. The rest is for reading a wide table, and the report.


class _Table:
    """The columns that take part, which are those chosen and the decision."""

    def __init__(self, request: Request) -> None:
        options, self._request = request.options, request
        way_out = "use a view on fewer rows, or raise max_objects :="
        self.source = source = Source(
            request.read_source(options.max_objects, way_out).columns[:-1]
        )
        self._kept: Keeping = request.fields["pool"]
        self._is_file = bool(re.fullmatch(FILE_NAME, request.value("source")))
        self.size = sum(map(len, self._kept.batches))
        listed = source.types if options.attributes is None else options.attributes
        chosen = set(source.names(listed, "attributes"))
        chosen = chosen - set(source.names(options.exclude, "exclude"))
        if not chosen:
            raise RoughError("no column is left; name more in attributes, or fewer in exclude")
        self.decision = options.decision and source.column(options.decision, "decision").name
        self.names = [name for name in source.types if name in chosen or name == self.decision]
        self.allowed = math.floor(Fraction(repr(options.tolerance)) * self.size)

    @contextmanager
    def searching(self, stage: str) -> Iterator[tuple["Partitions", Workers, Clock]]:
        from duckrough.search.all_reducts.search import deadline
        from duckrough.search.keys.partitions import Partitions

        request, kept = self._request, self._kept
        if self._is_file and set(self.source.types.values()) == {"VARCHAR"}:
            refuse_repeated_header(Source(list(map(kept.column, range(len(kept.names) - 1)))))
        wanted = set(self.names)
        places = [place for place, name in enumerate(kept.names) if name in wanted]
        ranks = kept.column(len(kept.names) - 1).cells

        def cells(index: int) -> tuple[Column, pa.Array | None]:
            is_ranked = ranks[0].is_valid and ranks[0][places[index]].is_valid
            own = pc.list_element(ranks, places[index]) if is_ranked else None
            return kept.column(places[index]), own

        clock, seconds = start_clock(), _SEARCH_SHARE * request.options.max_seconds
        table = Partitions(cells, len(places), self.size, request.workers)
        with Workers(1, deadline(request.workers, clock, seconds)) as workers:
            workers.stage = stage
            yield table, workers, clock

    def named(self, columns: Sequence[int]) -> list[str]:
        return [self.names[column] for column in columns]

    def duplicates_query(self, columns: Sequence[int]) -> str:
        """Every row that has a twin."""
        key = ", ".join(map(identifier, self.named(columns)))
        twins = f"QUALIFY count(*) OVER (PARTITION BY {key}) > 1 ORDER BY {key}"
        return f"SELECT * {self._from()} {twins if key else ''}".rstrip()

    def exceptions_query(self, columns: Sequence[int], decision: int) -> str:
        """The rows that lack the commonest value of their group."""
        key = ", ".join(map(identifier, self.named(columns)))
        value, alike = identifier(self.names[decision]), "alike"
        while alike in map(ascii_lower, self.source.types):
            alike += "_"
        return (
            f"SELECT * EXCLUDE ({alike}) FROM (SELECT *, count(*) OVER (PARTITION BY {key}, "
            f"{value}) AS {alike} {self._from()}) QUALIFY dense_rank() OVER (PARTITION BY {key} "
            f"ORDER BY {alike} DESC, {value}) > 1 ORDER BY {key}"
        )

    def _from(self) -> str:
        name = self._request.value("source")
        if not self._is_file:
            return table_query(name)
        return f"FROM ({self._request.link.file_queries[name]})"


@function(
    "What one row is: the minimal sets of columns that tell the rows apart, likeliest first.",
    "grouped",
    accepting(f"{_SHARED} max_keys", *_VARIANTS, unset("max_attributes", _MAX_SIZE)),
    "attributes VARCHAR[], size BIGINT, duplicates BIGINT, likely BOOLEAN, nulls BIGINT, "
    "query VARCHAR, complete BOOLEAN, note VARCHAR",
    example="FROM rough_keys('sensors')",
)
def keys(request: Request) -> Columns:
    from duckrough.search.keys.keys import Key, KeySearch

    own, note = _Table(request), None
    if not (size := own.size):
        return _NO_ROWS | {"duplicates": 0, "likely": False}
    with own.searching("listing keys") as (table, workers, clock):
        everything = tuple(range(table.width))
        if size - 1 <= own.allowed:
            found, is_complete = [Key((), size - 1, False)], True
            note = (
                "no column is needed, since the source has one row or tolerance lets the others go"
            )
        elif (repeats := table.of(everything).duplicates) > own.allowed:
            found, is_complete = [Key(everything, repeats, False)], True
            note = (
                f"there is no key, since whole rows repeat ({repeats:,} of {size:,}); "
                "raise tolerance, or use a view with DISTINCT"
            )
        else:
            search = KeySearch(table, own.allowed, request.options, workers, clock)
            found, is_complete = search.run()
    if not found:
        note = "no key is that small; raise max_attributes" if is_complete else _OUT_OF_TIME
        return {"likely": [False], "complete": is_complete, "note": note}
    return {
        "attributes": [own.named(key.columns) for key in found],
        "size": [len(key.columns) for key in found],
        "duplicates": [key.duplicates for key in found],
        "likely": [key.likely for key in found],
        "nulls": [table.nulls(key.columns) for key in found],
        "query": [own.duplicates_query(key.columns) if key.duplicates else None for key in found],
        "complete": is_complete,
        "note": note,
    }


@function(
    "Which columns follow from others, and the rows that are exceptions.",
    "grouped",
    accepting(
        f"decision {_SHARED}",
        *_VARIANTS,
        unset("decision", "Ask only what this column follows from."),
        variant("max_attributes", default=3, help=_MAX_SIZE),
    ),
    "attribute VARCHAR, determined_by VARCHAR[], exceptions BIGINT, query VARCHAR, "
    "complete BOOLEAN, note VARCHAR",
    example="FROM rough_dependencies('sensors')",
)
def dependencies(request: Request) -> Columns:
    from duckrough.search.keys.dependencies import DependencySearch

    own = _Table(request)
    if not own.size:
        return _NO_ROWS
    decisions = [own.names.index(own.decision)] if own.decision else range(len(own.names))
    with own.searching("listing dependencies") as (table, workers, clock):
        search = DependencySearch(table, own.allowed, workers, clock)
        found, is_complete = search.run(decisions, request.options.max_attributes or table.width)
        repeats = table.of(range(table.width)).duplicates
    if not found and not is_complete:
        return {"complete": [False], "note": _OUT_OF_TIME}
    note = f"whole rows repeat ({repeats:,} of {table.size:,}), and count as evidence"
    return {
        "attribute": own.named([item.column for item in found]),
        "determined_by": [own.named(item.determined_by) for item in found],
        "exceptions": [item.exceptions for item in found],
        "query": [
            own.exceptions_query(item.determined_by, item.column) if item.exceptions else None
            for item in found
        ],
        "complete": is_complete,
        "note": note if repeats > own.allowed else None,
    }
