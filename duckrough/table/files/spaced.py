"""The query for text whose cells are parted by runs of spaces, as R and many UCI files have it."""

import re
from statistics import mode

from duckrough.sql.names import identifier, literal
from duckrough.sql.templates import read_sql
from duckrough.table.files.header_row import Row, is_header, names_of_short_header
from duckrough.table.files.text_file import RAGGED, TextFile

_CELL = r'"[^"]*"|[^ \t]+'


def spaced_rows(file: TextFile) -> list[Row]:
    return [
        Row(number, [cell.strip('"') for cell in re.findall(_CELL, text)])
        for number, text in file.head
        if not text.startswith("#")
    ]


def spaced_query(file: TextFile) -> str:
    names, first = _names_and_first_line(spaced_rows(file))
    cells = read_sql(
        "files/spaced",
        lines=file.lines_query,
        path=literal(file.path),
        first=str(first),
        width=str(len(names)),
        cell=literal(_CELL),
        ragged=literal(RAGGED),
    )
    types = file.cursor.execute(read_sql("files/spaced_types", cells=cells)).fetchall()
    columns = (
        f"spaced.cells[{position}]::{'VARCHAR' if is_code else kind} AS {identifier(name)}"
        for position, (name, (kind, is_code)) in enumerate(
            zip(names, types or [("VARCHAR", False)] * len(names), strict=True), 1
        )
    )
    return f"SELECT {', '.join(columns)} FROM ({cells}) AS spaced"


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
