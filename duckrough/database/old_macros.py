"""The UDFs that only the macros and triggers of format 1 call.

A read-only file keeps the macros that it was written with, and its cursors see no others.
"""

from typing import Any

import pyarrow as pa

from duckrough.database.bridge.pools import Filling
from duckrough.database.bridge.udf import Udf, row_udf
from duckrough.database.readers import locate
from duckrough.errors import RoughError
from duckrough.runtime.parking import Parking
from duckrough.sql.names import identifier
from duckrough.tracking.catalog import not_tracked
from duckrough.tracking.entry import FORMAT_VERSION
from duckrough.tracking.format1.reading import old_table

_OUTDATED = "these macros were stored by an older duckrough; call duckrough.register on this cursor"
_HELD = "held_"
_LOCATION = ("error", "catalog", "key", "table", "tables", "objects", "history")
_held: Parking[pa.Scalar] = Parking()


def is_old_request(fields: dict[str, Any]) -> bool:
    return "types" in fields


def bring_up_to_date(fields: dict[str, Any]) -> None:
    """Old requests hold a source's rows as one list, which triggers send ahead."""
    for held in [field for field in fields if field.startswith(_HELD)]:
        fields[held.removeprefix(_HELD)] = _held.get(fields[held].as_py())
        _held.drop(fields[held].as_py())
    listed = fields.pop("rows")
    names = listed.type.value_type["row"].type.names
    filling = fields["pool"] = Filling(names, fields["types"].as_py(), None)
    if listed.is_valid:
        filling.pool.add(listed.values.field("row"), listed.values.field("position").to_numpy())


def _hold(*arguments: pa.ChunkedArray) -> pa.Array:
    return pa.array([_held.add(rows) for rows in arguments[0]], pa.int64())


def _find_decision(survey: dict[str, Any]) -> dict[str, str]:
    """No decision is needed to draw a pool that is the whole source."""
    if not survey["is_whole"]:
        raise RoughError(_OUTDATED)
    return {}


def _location(name: object, token: int, catalog: str, schemas: list[str]) -> dict[str, str]:
    table, _, entry = locate(name, token, catalog, ",".join(map(identifier, schemas)), 0)
    if entry is None:
        raise not_tracked(name)
    if entry.format_version == FORMAT_VERSION:
        raise RoughError(_OUTDATED)
    auxiliary = {part: old_table(table.catalog, part) for part in _LOCATION[-3:]}
    return {"catalog": table.catalog, "key": table.key, "table": table.sql, **auxiliary}


def _texts(*names: str) -> pa.StructType:
    return pa.struct(dict.fromkeys(names, pa.string()))


OLD_UDFS = {
    "__rough_hold": Udf(_hold, pa.int64()),
    "__rough_find_decision": row_udf(_find_decision, _texts("error", "name"), has_effects=True),
    "__rough_locate": row_udf(_location, _texts(*_LOCATION), has_effects=False),
}
