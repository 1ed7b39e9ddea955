"""How a file's lines are parted into cells.

DuckDB's sniffer sees only files in UTF-8, takes # for a comment, and is misled by titles.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from statistics import mode
from typing import NamedTuple

from duckrough.files.text_file import Line

SPACES = " "  # As a delimiter: any run of spaces and tabs, as R and many UCI files have it.
_DELIMITERS = "\t;|,"  # A comma is last among equals, as it may be a decimal mark.


class Row(NamedTuple):
    number: int  # Of its first line, from 1.
    cells: list[str]  # Empty if a quote is never closed, or a cell is too long to read.

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def may_be_comment(self) -> bool:
        """It is one only if it does not have the table's shape."""
        return any(cell.startswith("#") for cell in self.cells[:1])


class CsvDialect(NamedTuple):
    delimiter: str
    quote: str = '"'
    escape: str = '"'

    @classmethod
    def of(cls, head: Sequence[Line]) -> "CsvDialect":
        text = "\n".join(line.text for line in head)
        opened = re.findall(r"(?m)(?:^|[\t;|,])'(?:[^'\n]*('(?=[\t;|,]|$)))?", text)
        quote = "'" if opened and all(opened) and '"' not in text else '"'
        has_backslashes = re.search(rf"\\{quote}[^\t;|,\n{quote}]", text) and 2 * quote not in text
        dialects = [cls(mark, quote, "\\" if has_backslashes else quote) for mark in _DELIMITERS]
        runs = {own: own._longest_run(head) for own in dialects if own.delimiter in text}
        best = max(runs, key=runs.__getitem__, default=dialects[-1])
        spaced, lower = cls(SPACES), head[len(head) // 2 :]
        if not runs.get(best):
            return spaced if spaced._longest_run(head) else dialects[-1]
        # Tabs that only line the cells up are there in varying numbers.
        own, other = ({len(row.cells) for row in way.rows(lower)} for way in (best, spaced))
        return spaced if best.delimiter == "\t" and len(own) > len(other) == 1 else best

    def _longest_run(self, head: Sequence[Line]) -> int:
        """Of rows with the usual number of cells. It is 0 if that is one cell."""
        rows = [row for row in self.rows(head) if row.cells]
        width = usual_width(rows)
        runs = groupby(len(row.cells) == width for row in rows)
        return max(len(list(run)) for is_whole, run in runs if is_whole) if width > 1 else 0

    def rows(self, lines: Iterable[Line]) -> Iterator[Row]:
        if self.delimiter == SPACES:
            return (Row(number, cells) for number, text in lines if (cells := _words(text)))
        return self._delimited_rows(lines)

    def _delimited_rows(self, lines: Iterable[Line]) -> Iterator[Row]:
        numbers: list[int] = []  # Of the lines of the current row.

        def texts() -> Iterator[str]:
            for number, text in lines:
                if numbers or text.strip():
                    numbers.append(number)
                    yield text + "\n"
            numbers.append(0)

        escape = None if self.escape == self.quote else self.escape
        with suppress(csv.Error):  # A cell that is over the module's limit.
            for cells in csv.reader(
                texts(),
                delimiter=self.delimiter,
                quotechar=self.quote,
                escapechar=escape,
                skipinitialspace=True,
            ):
                yield Row(numbers[0], cells if numbers[-1] else [])
                numbers.clear()
        if any(numbers):
            yield Row(numbers[0], [])


def _words(text: str) -> list[str]:
    """A lone # and its words are one cell, which could otherwise have the table's shape."""
    if text.startswith("# "):
        return [text]
    return [cell.strip('"') for cell in re.findall(r'"[^"]*"|[^ \t]+', text)]


def usual_width(rows: Sequence[Row]) -> int:
    """Titles are in the upper half. Notes, of one cell, count only if they are most of the rest."""
    widths = [len(row.cells) for row in [row for row in rows if not row.may_be_comment] or rows]
    lower = widths[len(widths) // 2 :]
    wide = [width for width in lower if width > 1]
    return mode(wide) if 2 * len(wide) >= len(lower) > 0 else 1
