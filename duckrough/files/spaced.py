"""The query for text whose cells are parted by runs of spaces, as R and many UCI files have it."""

import re
from statistics import mode

from duckrough.files.header_row import Row, is_header, names_of_short_header
from duckrough.files.spelling import NewSpelling, SourceDates, Spelling
from duckrough.files.text_file import RAGGED, TextFile
from duckrough.sql.names import identifier, literal
from duckrough.sql.templates import read_sql

_CELL = r'"[^"]*"|[^ \t]+'


def spaced_rows(file: TextFile) -> list[Row]:
    return [
        Row(number, [cell.strip('"') for cell in re.findall(_CELL, text)])
        for number, text in file.head
        if not text.startswith("#")
    ]


def spaced_query(file: TextFile, source_dates: SourceDates | None) -> str:
    rows = spaced_rows(file)
    names, first = _names_and_first_line(rows)
    cells = read_sql(
        "files/spaced",
        lines=file.lines_query,
        path=literal(file.path),
        first=str(first),
        width=str(len(names)),
        cell=literal(_CELL),
        ragged=literal(RAGGED),
    )
    found = file.cursor.execute(read_sql("files/spaced_types", cells=cells)).fetchall()
    kinds = ["VARCHAR" if is_code else kind for kind, is_code in found] or ["VARCHAR"] * len(names)
    types = dict(zip(names, kinds, strict=True))
    spelling: Spelling | NewSpelling
    if source_dates is not None:
        spelling = NewSpelling(types, [], source_dates)
    else:  # A name that is there twice has no position of its own.
        spelling = Spelling(
            types, [row for row in rows if row.number >= first] * (len(types) == len(names))
        )
    as_text = set(spelling.as_text)
    columns = (
        f"spaced.cells[{position}]::{'VARCHAR' if name in as_text else kind} AS {identifier(name)}"
        for position, (name, kind) in enumerate(zip(names, kinds, strict=True), 1)
    )
    query = f"FROM (SELECT {', '.join(columns)} FROM ({cells}) AS spaced)"
    return spelling.applied(query, file.cursor)


def _names_and_first_line(rows: list[Row]) -> tuple[list[str], int]:
    width = mode(len(row.cells) for row in reversed(rows))
    start = next(index for index, row in enumerate(rows) if len(row.cells) == width)
    body = rows[start:]
    unnamed = [f"column{index:0{len(str(width - 1))}}" for index in range(width)]
    if is_header(body):  # What stands above it is a title.
        names = [name or other for name, other in zip(body[0].cells, unnamed, strict=True)]
        return names, body[0].number + 1
    if start and len(rows[start - 1].cells) == width - 1:
        above = rows[start - 1]
        is_names = is_header([Row(above.number, ["", *above.cells]), *body])
        if is_names and (short := names_of_short_header(above, body)):
            return short, body[0].number
    return unnamed, rows[0].number
