"""The rows of one text file or sheet, as cells of text under their names."""

import csv
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.files.dialect import SPACES, CsvDialect, Row
from duckrough.files.header_row import FirstRows, is_word
from duckrough.files.text_file import (
    AT_LINE,
    TextFile,
    decoded_lines,
    escaped,
    reader_call,
    text_list,
)
from duckrough.files.totals import MOST_FOOTER_ROWS
from duckrough.runtime.lazy import pc
from duckrough.sql.arrow_forms import plain_array
from duckrough.sql.inputs import struct
from duckrough.sql.names import ascii_lower, identifier, literal

_BATCH_CELLS = 2_000_000  # Bounds the memory of one pass over a file.
_LATER_HEAD_LINES = 100  # A later file's header is sought only so far past the first one's.


class Layout(NamedTuple):
    dialect: CsvDialect
    names: tuple[str, ...]
    skip: int  # The lines above the first row.


@dataclass
class Part:
    file: TextFile
    layout: Layout
    first_cells: list[str]  # Of the first row, by which DuckDB's reading is checked.
    is_regular: bool  # Whether DuckDB's reader can read it. Python reads the others whole.
    size: int = 0
    summaries: list[int] = field(default_factory=list)  # The positions of totals and notes.

    @classmethod
    def of(cls, file: TextFile, first: Layout | None) -> "Part":
        """`first` is the layout of a pattern's first file. A later one may lack the header."""
        head = file.head[: first.skip + _LATER_HEAD_LINES] if first else file.head
        dialect = CsvDialect.of(head)
        rows = [row for row in dialect.rows(head) if row.cells] or [Row(0, [""])]
        if dialect.delimiter == SPACES:
            rows = _with_commented_header(rows)
        top = FirstRows(rows)
        header, start = top.header(first.names if first else ())
        names = header.cells if header else [""] * top.width
        if header and len(names) < top.width:
            problem = f"it has {len(names)} names for {top.width} columns; add the missing name"
            if not (names := top.names_of_short_header(header) or []):
                raise RoughError(AT_LINE.format(file.path, header.number) + problem)
        if first and not header and len(first.names) == top.width:
            names = list(first.names)
        skip = start.number - 1 if start else rows[-1].number
        is_regular = file.is_utf8 and dialect.delimiter != SPACES and start is not None
        layout = Layout(dialect, _distinct(names), skip)
        return cls(file, layout, start.cells if start else [], is_regular)

    def batches(self) -> Iterator[pa.Table]:
        """It raises DuckDB's error if the file turns out not to be regular."""
        file, names = self.file, self.layout.names
        size = _BATCH_CELLS // len(names) + 1
        if not self.is_regular:
            rows = whole_rows(file.content, file.path, file.choice, json.dumps(self.layout))
            for start in range(0, len(rows), size):
                cells = rows[start : start + size].flatten()
                yield pa.table([cells[at :: len(names)] for at in range(len(names))], names)
            return
        with file.cursor.cursor() as cursor:
            query = read_query([self], {}, parallel="current_setting('preserve_insertion_order')")
            for batch in cursor.sql(query).to_arrow_reader(size):
                yield pa.table(list(map(plain_array, batch.columns)), names)


def read_query(parts: list[Part], types: Mapping[str, str], **more: str) -> str:
    """For regular parts with one layout, or for one other part. Cells without a type are text."""
    file, (dialect, names, skip) = parts[0].file, parts[0].layout
    if not parts[0].is_regular:
        cells = ", ".join(
            f"file.part[{at}] AS {identifier(own)}" for at, own in enumerate(names, 1)
        )
        rows = file.udf_query("__rough_file_rows", json.dumps(parts[0].layout))
        return f"SELECT {cells} FROM ({rows}) AS file"
    columns = {
        literal(name)[1:-1]: literal(types.get(ascii_lower(name), "VARCHAR")) for name in names
    }
    options = {
        **dict(zip(("delim", "quote", "escape"), map(literal, dialect), strict=True)),
        **dict.fromkeys(("auto_detect", "header", "hive_partitioning"), "false"),
        **{"skip": str(skip), "columns": struct(columns), **more},
    }
    return reader_call("read_csv", text_list(escaped(part.file.path) for part in parts), options)


@lru_cache(2)
def whole_rows(content: bytes, path: str, choice: str, layout: str) -> pa.Array:
    """Each row's list of cells. The layout is JSON, as it comes through SQL."""
    dialect, names, skip = json.loads(layout)
    lines = islice(decoded_lines(content, path, choice), skip, None)
    rows = _table_rows(CsvDialect(*dialect).rows(lines), len(names), path)
    cells, chunks = chain.from_iterable(rows), [pa.array([], pa.large_string())]
    while chunk := list(islice(cells, _BATCH_CELLS)):
        texts = pa.array(chunk, pa.large_string())
        chunks.append(pc.if_else(pc.equal(texts, ""), None, texts))
    values = pa.concat_arrays(chunks)
    return pa.LargeListArray.from_arrays(np.arange(0, len(values) + 1, len(names)), values)


def _table_rows(rows: Iterator[Row], width: int, path: str) -> Iterator[list[str]]:
    """Only a comment, an empty row or a note at the end may lack the table's shape."""
    before = 0
    for row in rows:
        number, cells = row
        if len(cells) >= width and not any(cells[width:]):
            before = number
            yield cells[:width]
        elif not cells or any("\n" in cell for cell in cells):
            raise RoughError(
                f"{AT_LINE.format(path, number)}a quote is not closed, or a cell has over "
                f"{csv.field_size_limit():,} characters; close the quote or write it twice, "
                "or for long cells use a view on read_csv"
            )
        elif row.filled and not (row.may_be_comment and is_word(cells[0])):
            is_apart = number > before + 1 or (row.filled == 1 and " " in cells[0].strip())
            rest = list(islice(rows, MOST_FOOTER_ROWS))
            is_last = len(rest) < MOST_FOOTER_ROWS and all(len(own.cells) != width for own in rest)
            if not (before and is_apart and is_last and is_word(cells[0])):
                padding = ", or use a view on read_csv with null_padding = true"
                raise RoughError(
                    f"{AT_LINE.format(path, number)}it has {len(cells)} values where the others "
                    f"have {width}; correct or remove that line{padding * (len(cells) < width)}"
                )


def _with_commented_header(rows: list[Row]) -> list[Row]:
    """NumPy writes the names after a lone #, which makes them one cell of a comment."""
    count = next((at for at, row in enumerate(rows) if not row.cells[0].startswith("# ")), 0)
    if count and len(names := rows[count - 1].cells[0].split()[1:]) == len(rows[count].cells):
        is_named = any(map(is_word, rows[count].cells[:-1]))
        return rows if is_named else [Row(rows[count - 1].number, names), *rows[count:]]
    return rows


def _distinct(names: list[str]) -> tuple[str, ...]:
    """As DuckDB names the columns of a file."""
    found: dict[str, str] = {}
    for index, given in enumerate(names):
        name = stem = given or f"column{index:0{len(str(len(names) - 1))}}"
        copies = 0
        while ascii_lower(name) in found:
            name = f"{stem}_{(copies := copies + 1)}"
        found[ascii_lower(name)] = name
    return tuple(found.values())
