"""What runs at `LOAD`: it declares the same UDFs and macros as `register`, through the stub."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_size_t, c_uint64, c_void_p
from typing import Any

import pyarrow as pa

from duckrough.database.bridge.links import Link, link_of, new_token_type
from duckrough.database.bridge.results import error_line
from duckrough.database.bridge.udf import UDFS, Udf
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import fingerprint, macro_body, macro_parameters
from duckrough.database.udfs import TOKEN_UDF
from duckrough.errors import RoughError
from duckrough.extension.building import refuse_duckdb_1
from duckrough.sql import scratch
from duckrough.sql.inputs import sql_type


class _Batch(ctypes.Structure):
    _fields_ = (("schema", c_void_p), ("array", c_void_p))


class _Parameter(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("default_type", c_char_p), ("default_text", c_char_p))


_Udf = ctypes.CFUNCTYPE(None, c_uint64, POINTER(_Batch), POINTER(_Batch), c_void_p)
_Fail = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
_OnClose = ctypes.CFUNCTYPE(None, c_void_p)
_AddUdf = ctypes.CFUNCTYPE(c_bool, c_void_p, c_char_p, _Udf, c_char_p, c_bool, _OnClose)
_AddMacro = ctypes.CFUNCTYPE(
    c_bool, c_void_p, c_char_p, c_char_p, c_char_p, POINTER(_Parameter), c_size_t
)

_FIRST_UDF = "__rough_columns_of"  # Of each macro that reads a source.
_OUTDATED = (
    "this database stores the macros of another duckrough, which hide the extension's; open it "
    "once for writing with duckrough.connect, or write system.main. before the function's name"
)

# The stub has only the address of a callback, so we keep it, and its link, until DuckDB lets go.
_in_use: dict[int | None, tuple[Any, Link]] = {}


def declare_functions(load: int, fail: int, add_udf: int, add_macro: int) -> None:
    """The arguments are addresses in the stub. What fails there has told DuckDB why."""
    refuse_duckdb_1()
    token_type = new_token_type()
    token = dict.fromkeys(token_type.names, 0)  # No query counts as the main thread's, for Ctrl-C.
    link = link_of(token)
    link.is_extension = True
    udfs = {TOKEN_UDF: Udf(lambda: pa.scalar(token), token_type, has_effects=False), **UDFS}
    udfs[_FIRST_UDF] = udfs[_FIRST_UDF]._replace(run=_unless_outdated)
    for name, udf in udfs.items():
        callback, returns = _callback(udf, _Fail(fail)), sql_type(udf.returns).encode()
        _in_use[ctypes.cast(callback, c_void_p).value] = callback, link
        if _AddUdf(add_udf)(load, name.encode(), callback, returns, udf.has_effects, _on_close):
            return
    declared = {name: macro_parameters(function) for name, function in PUBLIC_FUNCTIONS.items()}
    defaults = _evaluated({sql for own in declared.values() for sql in own.values() if sql})
    for name, function in PUBLIC_FUNCTIONS.items():
        texts = map(str.encode, (function.sql_name, function.description, macro_body(name)))
        own = [_Parameter(key.encode(), *defaults[sql]) for key, sql in declared[name].items()]
        if _AddMacro(add_macro)(load, *texts, (_Parameter * len(own))(*own), len(own)):
            return


def _release(address: int) -> None:
    """An interrupted query's job runs on for a moment. It would crash a client that exits."""
    _, link = _in_use.pop(address)
    for job in list(link.jobs):
        job.wait_until_stopped()


_on_close = _OnClose(_release)


def _unless_outdated(*arguments: pa.ChunkedArray) -> Any:
    """Python hides outdated macros behind TEMP ones. An extension cannot, so it refuses them."""
    if arguments[-1][0].as_py() not in map(fingerprint, PUBLIC_FUNCTIONS):
        raise RoughError(_OUTDATED)
    return UDFS[_FIRST_UDF].run(*arguments)


def _evaluated(constants: set[str]) -> dict[str | None, tuple[bytes | None, ...]]:
    """The type and the text of each, since the stub takes a default as a value."""
    pairs = ", ".join(f"[typeof({sql}), ({sql})::VARCHAR]::BLOB[]" for sql in constants)
    (values,) = scratch.query(f"SELECT [{pairs}]", pa.table({"unused": [0]})).to_pylist()
    return {None: (None, None), **dict(zip(constants, values, strict=True))}


def _callback(udf: Udf, fail: Callable[[int, bytes], None]) -> Any:
    def call(rows: int, arguments: Any, result: Any, error_slot: int) -> None:
        try:
            if arguments:
                batch = pa.RecordBatch._import_from_c(arguments[0].array, arguments[0].schema)
                column = udf.run(*(pa.chunked_array([column]) for column in batch.columns))
            else:
                column = pa.repeat(udf.run(), rows)
            if isinstance(column, pa.ChunkedArray):
                column = column.combine_chunks()
            batch = pa.record_batch([column.cast(udf.returns)], ["result"])
            batch._export_to_c(result[0].array, result[0].schema)
        except BaseException as error:  # ctypes would print it, and DuckDB go on without a result.
            fail(error_slot, error_line(error).encode(errors="replace"))

    return _Udf(call)
