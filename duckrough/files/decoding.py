"""From the bytes of a file that DuckDB has fetched but cannot read, to text in UTF-8."""

import json
from functools import lru_cache
from io import BytesIO
from typing import Any

import pyarrow as pa

from duckrough.errors import RoughError, listed, missing_extra, shown
from duckrough.files.foreign import foreign, is_workbook, refuse_foreign_bytes
from duckrough.runtime.lazy import pc

_COMPRESSIONS = {"gz": "gzip", "zst": "zstd"}


@lru_cache(2)  # A query asks several times for its source, and for its new rows.
def decoded(content: bytes, path: str, choice: str) -> bytes:
    """`choice` is a workbook's sheet or a text's encoding, if the user has named one."""
    if compression := _COMPRESSIONS.get(path.rpartition(".")[2].lower()):
        try:
            content = pa.input_stream(pa.py_buffer(content), compression).read()
        except OSError:
            raise foreign(
                path, f"no whole {compression} file; copy it again, or rename it"
            ) from None
    if is_workbook(content):
        return _sheet_as_csv(content, path, choice)
    refuse_foreign_bytes(path, content)
    try:  # Any byte is a letter in several code pages, so only Unicode tells its own encoding.
        text = content.decode(choice or json.detect_encoding(content)).encode()
    except LookupError:
        raise RoughError(f"there is no encoding {shown(choice)}; name one such as cp1252") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise foreign(
            path,
            f"not in {choice or error.encoding.upper()} at line {line:,}; save it as UTF-8, or "
            f"name its encoding, as in '{path}[cp1252]' (Western), [cp1250] (Central "
            "European) or [cp1251] (Cyrillic)",
        ) from None
    if b"\0" in text:
        raise foreign(path, "no plain text, as it has zero bytes; remove them, or save it as UTF-8")
    return text


def _sheet_as_csv(content: bytes, path: str, name: str) -> bytes:
    from pyarrow import csv

    try:
        import fastexcel
    except ImportError:
        raise RoughError(str(missing_extra(f"the workbook {path}", "excel"))) from None
    try:
        book = fastexcel.read_excel(content)
        if name and name not in book.sheet_names:
            known = listed(list(map(shown, book.sheet_names)), 20)
            raise RoughError(f"{path} has no sheet {shown(name)}; name one of {known}")
        whole: dict[str, Any] = {"header_row": None, "skip_rows": 0}
        sheets = [
            book.load_sheet(own, dtypes="string", **whole)
            for own in ([name] if name else book.sheet_names)
        ]
        # A cover or a summary may come before the sheet with the rows.
        sizes = [own.height * own.width * (own.visible == "visible") for own in sheets]
        sheet = next(
            own for own, size in zip(sheets, sizes, strict=True) if 10 * size >= max(sizes)
        )
        numbers = book.load_sheet(sheet.name, dtypes="float", **whole).to_arrow()
        columns = list(map(_as_written, sheet.to_arrow().columns, numbers.columns))
    except fastexcel.FastExcelError:
        raise foreign(path, "a workbook that is damaged or locked; save the sheet as CSV") from None
    options = csv.WriteOptions(include_header=False)
    csv.write_csv(pa.table(columns, numbers.schema.names), text := BytesIO(), options)
    return text.getvalue()


def _as_written(texts: pa.Array, numbers: pa.Array) -> pa.Array:
    """As text, fastexcel gives a number nine decimals, a day a time, and a time a day."""
    may_be_cut = pc.match_substring_regex(texts, r"^-?((0|[1-9]\d*)\.\d*[1-9]|0|[1-9]\d{0,5})$")
    texts = pc.if_else(may_be_cut, pc.coalesce(numbers.cast(texts.type), texts), texts)
    texts = pc.replace_substring_regex(texts, r"^1899-12-31 ", "")
    days = pc.replace_substring_regex(texts, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
    return texts if pc.match_substring_regex(days, r"^\d{4}-\d\d-\d\d \d").true_count else days
