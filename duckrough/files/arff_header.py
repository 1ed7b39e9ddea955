"""The header of an ARFF file, or of a KEEL file, which adds ranges, `@inputs` and `@outputs`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from duckrough.errors import RoughError, shown
from duckrough.files.text_file import AT_LINE, Line

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""

_KEYWORD = re.compile(r"@([A-Za-z]+)\s*(.*)", re.DOTALL)
_NAME = re.compile(rf"""{QUOTED}|[^\s{{'"][^\s{{]*""")
_NUMERIC = re.compile(r"(?i)(numeric|real|integer)\b")
_DATE = re.compile(rf"(?i)date\b\s*({QUOTED}|[^\s%]*)")
_ITEM = re.compile(rf"""\s*+({QUOTED}|(?!['"])[^,}}]*+)\s*+([,}}]|$)""")


class Declared(NamedTuple):
    name: str
    kind: Literal["numeric", "nominal", "string", "date"]
    values: tuple[str, ...] = ()  # Of a nominal attribute.
    date_format: str = ""  # In Java's notation.


@dataclass
class Header:
    attributes: dict[str, Declared] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    data_line: int = 0

    @property
    def columns(self) -> list[str]:
        """The attributes that the file means to be used, with the outputs last."""
        used = set(self.inputs or self.attributes) - set(self.outputs)
        outputs = self.outputs or [name for name in self.attributes if name not in used]
        return [name for name in self.attributes if name in used] + outputs


def parse_header(path: str, lines: Iterable[Line]) -> Header:
    header, number = Header(), 1
    try:
        for number, text in lines:
            if not text.lstrip().startswith("%") and _take_line(header, text.strip()):
                header.data_line = number
                return header
        raise RoughError("the file ends without @data; add that line above the rows")
    except RoughError as error:
        raise RoughError(AT_LINE.format(path, number) + str(error)) from None


def _take_line(header: Header, text: str) -> bool:
    """Whether the line is the header's last."""
    match = _KEYWORD.match(text)
    keyword, rest = (match[1].lower(), match[2]) if match else ("", "")
    if keyword == "attribute":
        attribute = _attribute(rest)
        if header.attributes.setdefault(attribute.name, attribute) is not attribute:
            raise RoughError(f"{shown(attribute.name)} is declared twice; rename one")
    elif keyword in ("input", "inputs"):
        header.inputs = _declared_names(header, rest)
    elif keyword in ("output", "outputs"):
        header.outputs = _declared_names(header, rest)
    elif keyword == "data":
        if not header.attributes:
            raise RoughError("no @attribute stands above @data; declare each column")
        if rest and not rest.startswith("%"):
            raise RoughError("text follows @data; start the rows on the next line")
        return True
    elif keyword != "relation":
        raise RoughError(
            f"{shown(text)} is no @relation, @attribute, @inputs, @outputs or @data; "
            "correct it, or make it a comment with %"
        )
    return False


def _attribute(text: str) -> Declared:
    match = _NAME.match(text)
    name = _unquoted(match[0]) if match else ""
    if match is None or not name:
        raise RoughError("@attribute has no name, or its quote is not closed; correct it")
    kind = text[match.end() :].lstrip()
    if kind.startswith("{"):
        return Declared(name, "nominal", tuple(_items(kind[1:], "}")))
    if _NUMERIC.match(kind):
        return Declared(name, "numeric")
    if date := _DATE.match(kind):
        return Declared(name, "date", date_format=_unquoted(date[1]))
    if re.match(r"(?i)string\b", kind):
        return Declared(name, "string")
    raise RoughError(
        f"{shown(name)} has the type {shown(kind)}; use numeric, string, date or a list of "
        "values in braces, and quote a name that has spaces"
    )


def _items(text: str, closing: str) -> list[str]:
    """A list with commas, up to its closing mark."""
    items, position, end = [], 0, ","
    while end == "," and (match := _ITEM.match(text, position)):
        items.append(_unquoted(match[1].rstrip()))
        position, end = match.end(), match[2]
    if end != closing or not any(items):
        raise RoughError(
            "a list is empty, or lacks a comma, a quote or its closing brace; correct it"
        )
    return list(dict.fromkeys(filter(None, items)))


def _declared_names(header: Header, text: str) -> list[str]:
    names = _items(text, "")
    for name in names:
        if name not in header.attributes:
            raise RoughError(f"no @attribute above declares {shown(name)}; correct the name")
    return names


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if re.fullmatch(QUOTED, token) else token
