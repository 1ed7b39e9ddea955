"""The query for text files and workbooks. One pass over their rows finds totals and types."""

import re
from collections import defaultdict
from itertools import groupby
from urllib.parse import unquote

import duckdb
import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.files.foreign import is_workbook
from duckrough.files.part import Part, read_query
from duckrough.files.spelling import CellSurvey, SourceDates, Spelling
from duckrough.files.text_file import TextFile
from duckrough.files.totals import summary_rows
from duckrough.sql.names import ascii_lower, identifier, literal

_LAST_ROWS = 1000  # Only these are kept to look for totals, unless they suggest some.


class Delimited:
    """One table of all the files. Each has its own layout, and their columns match by name."""

    def __init__(self, files: list[TextFile]) -> None:
        self._parts: list[Part] = []
        self._folders = _folder_columns([file.path for file in files])
        self._seen: dict[str, CellSurvey] = defaultdict(CellSurvey)
        for file in files:
            if file.head:
                self._parts.append(Part.of(file, self._parts[0].layout if self._parts else None))
                self._survey(self._parts[-1])
        if not self._parts:
            raise RoughError(f"{files[0].path} is empty; name a file that has rows")
        if any(part.summaries for part in self._parts):  # Their labels must not decide a type.
            self._seen.clear()
            for part in self._parts:
                start = 0
                for rows in part.batches():
                    self._see(rows.filter(~np.isin(start + np.arange(len(rows)), part.summaries)))
                    start += len(rows)
        names = self._names()
        for own in self._folders.values():
            self._see(pa.table({name: pa.array([own[name]], pa.string()) for name in own}))
        has_typed_cells = not files[0].is_utf8 and is_workbook(files[0].content)
        self.spelling = Spelling(
            {name: self._seen[ascii_lower(name)] for name in names}, has_typed_cells
        )

    def _see(self, rows: pa.Table) -> None:
        for name, cells in zip(rows.column_names, rows.columns, strict=True):
            self._seen[ascii_lower(name)].add(cells)

    def _survey(self, part: Part) -> None:
        """Notes its types, size and totals. If DuckDB cannot read it, Python tries."""
        last, part.size = None, 0
        try:
            for rows in part.batches():
                # DuckDB counts the lines to skip in its own way, where they have quotes.
                if part.is_regular and last is None and _first_cells(rows) != part.first_cells:
                    break
                self._see(rows)
                part.size += len(rows)
                last = rows if last is None else pa.concat_tables([last[-_LAST_ROWS:], rows])
        except (duckdb.InvalidInputException, OSError):  # Arrow passes a late error on as this.
            last = None
            if not part.is_regular:
                raise
        if last is not None:
            part.summaries = summary_rows(last[-_LAST_ROWS:], part.size, part.batches)
        elif part.is_regular:
            part.is_regular = False
            self._survey(part)

    def _names(self) -> list[str]:
        """Neither a folder's column nor a later file's may come last, and pass for the decision."""
        first = self._parts[0]
        names: dict[str, str] = {}
        for part in self._parts:
            own = {ascii_lower(name): name for name in part.layout.names}
            if names and not own.keys() & names.keys():
                raise RoughError(
                    f"{part.file.path} has none of the columns of {first.file.path}, such as "
                    f"{shown(first.layout.names[0])}; use a pattern that leaves one of them out"
                )
            names |= {key: name for key, name in own.items() if key not in names}
        for folders in self._folders.values():
            for name in [name for name in folders if ascii_lower(name) in names]:
                del folders[name]
        own_names, later = first.layout.names, list(names.values())[len(first.layout.names) :]
        filled = [at for at, name in enumerate(own_names) if self._seen[ascii_lower(name)].first]
        last = max(filled, default=0)
        return [*self._folders[first.file.path], *own_names[:last], *later, *own_names[last:]]

    def query(self, source_dates: SourceDates | None = None) -> str:
        """`source_dates` is given for new rows, whose totals are dropped.

        A source's totals become empty rows, which then count as skipped.
        """
        spelling, start, summaries = self.spelling, 1, []
        values = spelling.values() if source_dates is None else spelling.new_values(source_dates)
        for part in self._parts:
            summaries += [start + row for row in part.summaries]
            start += part.size
        # DuckDB is quicker if it makes no text of a number.
        types = {
            ascii_lower(name): kind
            for name, value in values.items()
            for kind in ("BIGINT", "DOUBLE")
            if value == f"{identifier(name)}::{kind}" and not summaries
        }
        rows = " UNION ALL BY NAME ".join(
            self._group_query(list(group), types)
            for _, group in groupby(self._parts, self._group_key)
        )
        if summaries:
            is_kept = f"row_number() OVER () NOT IN (SELECT unnest({summaries}))"
            cells = "COLUMNS(* EXCLUDE __rough_is_kept)"
            rows = f"FROM (SELECT *, {is_kept} AS __rough_is_kept FROM ({rows}))"
            rows = (
                f"SELECT if(__rough_is_kept, {cells}, NULL) AS '\\0' {rows}"
                if source_dates is None
                else f"SELECT {cells} {rows} WHERE __rough_is_kept"
            )
        columns = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
        return f"SELECT {columns} FROM ({rows})"

    def _group_key(self, part: Part) -> object:
        return (part.layout, self._folders[part.file.path]) if part.is_regular else id(part)

    def _group_query(self, parts: list[Part], types: dict[str, str]) -> str:
        folders = "".join(
            f", {'NULL' if value is None else literal(value)}::VARCHAR AS {identifier(name)}"
            for name, value in self._folders[parts[0].file.path].items()
        )
        return f"(SELECT *{folders} FROM ({read_query(parts, types)}))"


def _first_cells(rows: pa.Table) -> list[str]:
    return [(column[0].as_py() or "").strip() for column in rows.columns]


def _folder_columns(paths: list[str]) -> dict[str, dict[str, str | None]]:
    """By path, the `site` of a folder `site=1`, where all the paths have one."""
    pairs = {path: dict(re.findall(r"([^/\\=?]+)=([^/\\=?]*)[/\\]", path)) for path in paths}
    names = [name for name in pairs[paths[0]] if all(name in own for own in pairs.values())]
    gaps = ("NULL", "__HIVE_DEFAULT_PARTITION__")
    return {
        path: {name: None if own[name] in gaps else unquote(own[name]) for name in names}
        for path, own in pairs.items()
    }
