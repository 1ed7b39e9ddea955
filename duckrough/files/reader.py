"""From a file's name to the query that reads it."""

import re
from collections.abc import Sequence
from functools import partial

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.files.arff import arff_query, is_arff
from duckrough.files.arff_header import parse_header
from duckrough.files.delimited import Delimited
from duckrough.files.foreign import (
    FOREIGN_ENDINGS,
    foreign,
    refuse_foreign_text,
    refuse_json_without_rows,
)
from duckrough.files.spelling import SourceDates
from duckrough.files.text_file import TextFile, escaped, reader_call, text_list
from duckrough.sql.names import identifier, literal, name_parts

_CSV, _JSON = ("csv", "tsv"), ("json", "jsonl", "ndjson")
_WORKBOOKS = ("xlsx", "xlsm", "xls")
_ALWAYS_FILES = (*_CSV, *_JSON, "parquet", *_WORKBOOKS)
# These may also name a table, as 'raw.data' does.
_TEXT = ("arff", "dat", "data", "txt", "tab", "lvm", "rdb")
_ENDING = rf"\.({'|'.join((*_ALWAYS_FILES, *_TEXT, *FOREIGN_ENDINGS))})(?:\.gz|\.zst)?"
# A sheet or an encoding, as in sales.xlsx[March] and sales.csv[cp1252].
_CHOICE = rf"\.(?:{'|'.join((*_WORKBOOKS, *_CSV, *_TEXT))})(?:\.gz|\.zst)?\[[^\[\]]+\]"
FILE_NAME = rf'(?i)[^"]*({_ENDING}|{_CHOICE}|[/\\][^"]*)'
IN_MAIN = r'(?is)(main|"main")\..*'
KEEL_NAME = r'(?i)[^"]*\.(dat|arff)(\.gz|\.zst)?(\[.+\])?'

# From the first rows alone, a late 1.5 among whole numbers would be rounded without a word.
_CSV_OPTIONS = {"sample_size": "-1", "files_to_sniff": "-1"}
_JSON_OPTIONS = {
    "sample_size": "-1",
    "maximum_sample_files": "-1",
    "map_inference_threshold": "-1",  # Many keys, and rare ones, stay columns.
    "field_appearance_threshold": "0",
}
_PARQUET_OPTIONS = {"union_by_name": "true"}


def file_query(name: str, cursor: DuckDBPyConnection | None, source: str | None = None) -> str:
    """For a name that matches FILE_NAME or IN_MAIN. Without a cursor no file is looked at first.

    With `source` the file holds new rows for that one, so a cell whose type is in doubt stays text.
    """
    if not re.fullmatch(FILE_NAME, name):
        return table_query(name)
    if cursor is None:
        return _unseen_query(name, _ending(name))
    return _query(name, cursor, None if source is None else partial(source_dates, cursor, source))


def table_query(name: str) -> str:
    return f"FROM {identifier(*name_parts(name))}"


def may_name_table(name: str) -> bool:
    return _ending(name) not in _ALWAYS_FILES and all(name.split("."))


def declared_outputs(name: str, cursor: DuckDBPyConnection) -> list[str]:
    """What a KEEL file calls its outputs."""
    files = _text_files(cursor, name, _glob(cursor, name)[:1])
    return parse_header(name, files[0].lines()).outputs if files and is_arff(files[0]) else []


def _ending(name: str) -> str:
    match = re.search(rf"(?i){_ENDING}$", _without_choice(name)[0])
    return match[1].lower() if match else ""


def _without_choice(name: str) -> tuple[str, str]:
    path, _, choice = name.rpartition("[")
    return (path, choice[:-1]) if re.search(rf"(?i){_CHOICE}$", name) else (name, "")


def source_dates(cursor: DuckDBPyConnection, source: str) -> dict[str, str]:
    """By lower-case name, the format of each column of a file's dates that are not ISO 8601."""
    is_text = re.fullmatch(FILE_NAME, source) and _ending(source) in (*_CSV, *_TEXT, *_WORKBOOKS)
    files = _text_files(cursor, source, _glob(cursor, source)) if is_text else []
    if not files or is_arff(files[0]):
        return {}
    formats = Delimited(files).spelling.date_formats
    return {name.lower(): form for name, form in formats.items()}


def _text_files(cursor: DuckDBPyConnection, name: str, paths: list[str]) -> list[TextFile]:
    choice = _without_choice(name)[1]
    may_be_utf8 = not choice and _ending(name) not in _WORKBOOKS
    return [TextFile(cursor, path, choice, may_be_utf8) for path in paths]


def _unseen_query(name: str, ending: str) -> str:
    """For a file that we cannot look at first, or a name that is left to DuckDB."""
    for function, endings, options in (
        ("read_csv", _CSV, _CSV_OPTIONS),
        ("read_json", _JSON, _JSON_OPTIONS),
        ("read_parquet", ("parquet",), _PARQUET_OPTIONS),
    ):
        if ending in endings:
            return reader_call(function, literal(name), options)
    if re.fullmatch(IN_MAIN, name) and may_name_table(name):
        return table_query(name)
    return f"FROM query_table({literal(identifier(name) if ending in _WORKBOOKS else name)})"


def _query(name: str, cursor: DuckDBPyConnection, dates: SourceDates | None) -> str:
    ending = _ending(name)
    is_table, may_be_table = (False, False) if ending in _ALWAYS_FILES else _as_table(cursor, name)
    # Our cursor does not see a schema that the caller has yet to commit.
    may_be_table |= bool(re.fullmatch(r"(?i)[\w.]+\.data", name))
    may_be_table |= not ending and not re.match(r"[/~.]|\w:", name)
    try:
        paths = [] if is_table else _glob(cursor, name)
        if not paths and not is_table and ending in ("", "parquet"):
            paths = _parquet_folder(cursor, name)
            ending = "parquet" if paths else ending
    except (duckdb.PermissionException, duckdb.IOException):
        if not may_be_table:
            raise
        paths = []
    has_other_ending = not ending and re.search(r"\.\w+(\?.*)?$", name)
    if has_other_ending or (not paths and may_be_table):
        return _unseen_query(name, "")
    if not paths:
        raise RoughError(f"there is no file {shown(name)}; check the name and the working folder")
    if ending in FOREIGN_ENDINGS:
        raise foreign(paths[0], FOREIGN_ENDINGS[ending])
    files, listed = _text_files(cursor, name, paths), text_list(map(escaped, paths))
    if ending in _JSON:
        refuse_json_without_rows(cursor, paths[0], files[0].path_sql)
        query = _with_mixed_keys_as_text(cursor, reader_call("read_json", listed, _JSON_OPTIONS))
        return _with_folder_columns_first(cursor, query, paths)
    if ending == "parquet" or paths[0].lower().endswith(".parquet") or files[0].is_parquet:
        query = reader_call("read_parquet", listed, _PARQUET_OPTIONS)
        return _with_folder_columns_first(cursor, query, paths)
    if ending == "arff" or (ending not in _CSV and is_arff(files[0])):
        return " UNION ALL BY NAME ".join(f"({arff_query(file)})" for file in files)
    refuse_foreign_text(paths[0], [line.text for line in files[0].head])
    return Delimited(files).query(dates)


def _with_mixed_keys_as_text(cursor: DuckDBPyConnection, query: str) -> str:
    """One "n/a" among numbers gives a key the type JSON, which would be left out."""
    described = cursor.execute(f"DESCRIBE {query}").fetchall()
    mixed = [identifier(name) for name, kind, *_ in described if kind == "JSON"]
    as_text = ", ".join(f"{name} ->> '$' AS {name}" for name in mixed)
    return f"SELECT * REPLACE ({as_text}) {query}" if mixed else query


def _as_table(cursor: DuckDBPyConnection, name: str) -> tuple[bool, bool]:
    """Whether the name is a table's, and whether it may be one's that our cursor cannot see."""
    ((is_table, may_be),) = cursor.execute(
        """SELECT
            EXISTS (FROM information_schema.tables WHERE lower($name) IN (
                lower(table_name), lower(table_schema || '.' || table_name),
                lower(table_catalog || '.' || table_name),
                lower(concat_ws('.', table_catalog, table_schema, table_name)))),
            EXISTS (FROM information_schema.schemata WHERE lower(split_part($name, '.', 1))
                IN (lower(schema_name), lower(catalog_name)))""",
        {"name": name},
    ).fetchall()
    return is_table, is_table or may_be


def _glob(cursor: DuckDBPyConnection, name: str) -> list[str]:
    """Brackets are those of a name, as in log[1].csv, unless no file has them."""
    pattern = _without_choice(name)[0]
    paths: list[str] = []
    for own in dict.fromkeys((pattern if "://" in name else pattern.replace("[", "[[]"), pattern)):
        paths = paths or [path for (path,) in cursor.execute("FROM glob(?)", [own]).fetchall()]
    # While Excel has a workbook open, it keeps a small file of this name beside it.
    return sorted(path for path in paths if not re.search(r"(^|[/\\])~\$[^/\\]*$", path))


def _parquet_folder(cursor: DuckDBPyConnection, name: str) -> list[str]:
    folder = name.rstrip("/\\")
    if not folder:
        return []
    if _glob(cursor, f"{folder}/_delta_log/*"):
        raise foreign(name, "a Delta table, which keeps deleted rows; use a view on delta_scan")
    paths = _glob(cursor, f"{folder}/**/*.parquet")
    if not paths and _glob(cursor, f"{folder}/*"):
        raise foreign(
            name, f"a folder without Parquet files; name its files, as in '{folder}/*.csv'"
        )
    # Writers keep their unfinished files under names that start with _ or a dot.
    return [path for path in paths if not re.search(r"[/\\][_.]", path.partition(folder)[2])]


def _with_folder_columns_first(cursor: DuckDBPyConnection, query: str, paths: Sequence[str]) -> str:
    """DuckDB puts the `site` of a folder `site=1` last, where it would pass for the decision."""
    if not re.search(r"=[^/\\]*[/\\]", paths[0]):
        return query
    own, all_names = (
        [row[0] for row in cursor.execute(f"DESCRIBE {described}").fetchall()]
        for described in (f"{query.removesuffix(')')}, hive_partitioning = false)", query)
    )
    added = ", ".join(identifier(name) for name in all_names if name not in own)
    return f"SELECT {added}, * EXCLUDE ({added}) FROM ({query})" if added else query
