"""Formats that are recognised but not read. Each error says how to convert the file."""

import re

from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError

_RSES = "an RSES table; keep only its rows under a line of names, or export it as ARFF"
_LIBSVM = (
    "in LIBSVM's format; load it with scikit-learn's load_svmlight_file, and use RoughSelector "
    "or save it as Parquet"
)
_ORANGE = (
    "an Orange table, whose second and third lines give types and roles; delete those two lines, "
    "and name the class in decision :="
)
_ARCHIVE = "an archive; unpack it, and name a file that it holds"
_ZIP = b"PK\x03\x04"
FOREIGN_ENDINGS = {
    **dict.fromkeys(("zip", "7z", "tar", "tgz", "rar", "bz2", "xz"), _ARCHIVE),
    **dict.fromkeys(("libsvm", "svm", "svmlight"), _LIBSVM),
    "rses": _RSES,
}
_ORANGE_TYPES = {"c", "d", "s", "t", "continuous", "discrete", "string", "time", "basket"}
_ORANGE_ROLES = {"", "c", "i", "m", "w", "class", "ignore", "meta", "weight"}


def foreign(path: str, what: str) -> RoughError:
    return RoughError(f"{path} is {what}")


def is_workbook(content: bytes) -> bool:
    parts = rb"xl/|docProps/|\[Content_Types\]|_rels/|spreadsheet"
    is_zipped = content.startswith(_ZIP) and re.search(parts, content[:2000]) is not None
    return is_zipped or content.startswith(b"\xd0\xcf\x11\xe0")


def refuse_foreign_bytes(path: str, content: bytes) -> None:
    if content.startswith(_ZIP):
        raise foreign(path, _ARCHIVE)
    if content.startswith(b"\x1f\x8b"):
        raise foreign(path, "compressed with gzip; add .gz to its name")


def refuse_foreign_text(path: str, head: list[str]) -> None:
    lines = [text for text in head[:30] if not text.startswith(("#", "%"))]
    if len(lines) < 3:
        return
    if re.match(r"TABLE\s", lines[0]) and re.match(r"\s*ATTRIBUTES\s+\d", lines[1]):
        raise foreign(path, _RSES)
    pairs = [line.partition("#")[0].split()[1:] for line in lines]
    is_sparse = all(re.fullmatch(r"(\d+|qid):[^:]+", pair) for row in pairs for pair in row)
    if is_sparse and max(map(len, pairs)) > 1:
        raise foreign(path, _LIBSVM)
    types, roles = ({cell.strip() for cell in line.split("\t")} for line in lines[1:3])
    has_types = bool(types & _ORANGE_TYPES) and all(
        cell in _ORANGE_TYPES or " " in cell or not cell for cell in types
    )
    if "\t" in lines[0] and has_types:
        has_long_words = any(
            len(cell) > 1 for cell in (types | roles) & (_ORANGE_TYPES | _ORANGE_ROLES)
        )
        if has_long_words or (roles <= _ORANGE_ROLES and "" in roles):
            raise foreign(path, _ORANGE)


def refuse_json_without_rows(cursor: DuckDBPyConnection, path: str, path_sql: str) -> None:
    """pandas writes one object of columns, or of rows by index, unless it is told otherwise."""
    kinds = cursor.execute(
        "SELECT json_type(json), list_has_any(json_type(json, '$.*'), ['OBJECT', 'ARRAY']) "
        f"FROM read_json_objects({path_sql}, format = 'auto') LIMIT 2"
    ).fetchall()
    if kinds == [("OBJECT", True)] or any(kind == "ARRAY" for kind, _ in kinds):
        raise foreign(
            path,
            "JSON without one object for each row, as pandas writes it by default; "
            "save it with to_json(orient='records'), or as Parquet",
        )
