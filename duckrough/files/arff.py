"""The query for the rows of an ARFF or KEEL file."""

import re
from dataclasses import replace

from duckrough.errors import shown
from duckrough.files.arff_header import QUOTED, Declared, parse_header
from duckrough.files.text_file import AT_LINE, TextFile, text_list
from duckrough.options import Options
from duckrough.sql.names import identifier, literal
from duckrough.sql.templates import read_sql

_RAGGED = AT_LINE + (
    "it has {} values, but the header declares {}; correct it, and remove any weight in braces"
)
_BAD_SPARSE = AT_LINE + (
    "a sparse row must give rising positions from 0 to {}, each with a value, and no weight; "
    "correct it"
)
_PROBLEMS = {
    "numeric": "{} is no number, as {} must be; correct it, or write ? for a missing value",
    "nominal": "{} is not among the values declared for {}; correct it, or add it to the header",
    "date": "{} is no date in the format of {}; correct it, or write ? for a missing value",
}
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"},
    **{"mm": "%M", "ss": "%S", "SSS": "%g", "EEE": "%a", "EEEE": "%A"},
}


def is_arff(file: TextFile) -> bool:
    first = next((text for _, text in file.lines() if not text.lstrip().startswith("%")), "")
    return re.match(r"(?i)\s*@(relation|attribute)\b", first) is not None


def arff_query(file: TextFile) -> str:
    header, path = parse_header(file.path, file.lines()), literal(file.path)
    attributes = list(header.attributes.values())
    positions = {name: position for position, name in enumerate(header.attributes, 1)}
    by_type: dict[str, list[Declared]] = {}
    for name in header.columns:
        by_type.setdefault(_value(header.attributes[name]), []).append(header.attributes[name])
    cells = {
        item.name: f"typed.list{number}[{index}]"
        for number, group in enumerate(by_type.values())
        for index, item in enumerate(group, 1)
    }
    may_quote_commas = any(
        item.kind in ("string", "date") or any("," in value for value in item.values)
        for item in attributes
    )
    return read_sql(
        "files/arff",
        lines=file.lines_query,
        path=path,
        data_line=str(header.data_line),
        width=str(len(attributes)),
        needs_tokens=literal(r"""[\s,'"]%""" + "|['\"]" * may_quote_commas),
        token=literal(rf"{QUOTED}|%.*|[^,\s]+"),
        ragged=literal(_RAGGED),
        bad_sparse=literal(_BAD_SPARSE),
        lists=", ".join(
            f"{_typed_list(group, positions, path)} AS list{number}"
            for number, group in enumerate(by_type.values())
        ),
        columns=", ".join(f"{cells[name]} AS {identifier(name)}" for name in header.columns),
    )


def with_outputs(options: Options, outputs: list[str]) -> Options:
    """The last of a KEEL file's outputs is the decision, and the others are no attributes."""
    if not outputs or (options.decision is not None and len(outputs) == 1):
        return options
    decision = options.decision or outputs[-1]
    others = [name for name in outputs if name.lower() != decision.lower()]
    excluded = (*options.exclude, *others) if options.attributes is None else options.exclude
    return replace(options, decision=decision, exclude=excluded)


def _zero(attribute: Declared) -> str:
    """SQL for what a sparse row means by leaving the attribute out."""
    if attribute.kind == "nominal":
        return f"{literal(attribute.values[0])}::{_enum(attribute)}"
    return "0" if attribute.kind == "numeric" else "NULL"


def _enum(attribute: Declared) -> str:
    return f"ENUM({', '.join(map(literal, attribute.values))})"


def _typed_list(group: list[Declared], positions: dict[str, int], path: str) -> str:
    places, value = str([positions[item.name] for item in group]), _value(group[0])
    if value == "cell":
        return f"list_select(cells, {places})"
    return read_sql(
        "files/arff_cells",
        positions=places,
        value=value,
        zero=_zero(group[0]),
        problem=literal(AT_LINE + _PROBLEMS[group[0].kind]),
        path=path,
        names=text_list([shown(item.name) for item in group]),
    )


def _value(attribute: Declared) -> str:
    """SQL for `cell` in the attribute's type, or for NULL if it has none."""
    if attribute.kind == "numeric":
        return "try_cast(cell AS DOUBLE)"
    if attribute.kind == "nominal":
        return f"try_cast(cell AS {_enum(attribute)})"
    if attribute.kind == "date" and not attribute.date_format:
        return "try_cast(cell AS TIMESTAMP)"
    pattern = _strptime_format(attribute.date_format)
    return f"try_strptime(cell, {literal(pattern)})" if pattern else "cell"


def _strptime_format(java: str) -> str:
    """Empty if it has a field that we do not know. The dates then stay text."""
    pieces = []
    for match in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", java):
        if match[2] and match[0] not in _DATE_FIELDS:
            return ""
        pieces.append(
            _DATE_FIELDS[match[0]] if match[2] else (match[1] or match[0]).replace("%", "%%")
        )
    return "".join(pieces)
