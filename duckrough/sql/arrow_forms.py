"""One Arrow form for each SQL type, whatever the settings of the database that sent it."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.sql import scratch

# Arrow computes little on these, not even `take`.
_AWKWARD = {
    kind.id
    for kind in (
        *(pa.string_view(), pa.binary_view()),
        *(pa.list_view(pa.null()), pa.large_list_view(pa.null())),
        *(pa.decimal32(1), pa.decimal64(1)),
    )
}


def plain_array(cells: pa.Array) -> pa.Array:
    """The cells without views and extension types, as default settings would send them."""
    kind = cells.type
    if _is_plain(kind):
        return cells
    if pa.types.is_struct(kind):  # By field, so that the plain ones are not copied.
        fields = [plain_array(cells.field(index)) for index in range(kind.num_fields)]
        return pa.StructArray.from_arrays(fields, kind.names, mask=cells.is_null())
    return scratch.query("FROM input", pa.table({"cell": cells})).combine_chunks()


def fields_of(rows: pa.StructArray) -> dict[str, pa.Array]:
    """Not by `flatten`, which aborts the process on a UNION."""
    return {name: rows.field(index) for index, name in enumerate(rows.type.names)}


def plain_value(value: pa.Scalar) -> Any:
    """As a Python object. Only an opaque type, such as a HUGEINT's, would come as bytes."""
    if "extension<" not in str(value.type):
        return value.as_py()
    if isinstance(value, pa.StructScalar) and value.is_valid:
        return {name: plain_value(field) for name, field in value.items()}
    if isinstance(value, pa.ExtensionScalar) and value.is_valid:
        cells = pa.ExtensionArray.from_storage(value.type, pa.array([value.value]))
        return plain_array(cells)[0].as_py()
    return plain_array(value.values).to_pylist() if value.is_valid else None


def end_to_end(values: pa.Array) -> tuple[Array, Array]:
    """Where each value of a large_binary or large_string array ends, and the bytes of all."""
    if not len(values):
        return np.empty(0, np.int64), np.empty(0, np.uint8)
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return ends[1:] - ends[0], np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]


def _is_plain(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return getattr(kind, "type_name", None) == "bignum" and _is_plain(kind.storage_type)
    return kind.id not in _AWKWARD and all(
        _is_plain(kind.field(index).type) for index in range(kind.num_fields)
    )
