"""Reads a stored model of any format."""

from collections.abc import Mapping

from duckrough.errors import RoughError
from duckrough.predict.stored.codec import MODEL_KINDS, VERSION, unpacked
from duckrough.predict.stored.format3 import migrated
from duckrough.predict.stored.model import Model
from duckrough.table.codec import from_data


def from_bytes(data: bytes, types: Mapping[str, str] | None = None) -> Model:
    """`types` are for a pickle of format 3, which has them beside its model."""
    saved = unpacked(data)
    if saved["version"] > VERSION:
        raise RoughError(
            f"the model has format version {saved['version']}, and this duckrough reads "
            f"versions up to {VERSION}; upgrade duckrough"
        )
    if saved["version"] < VERSION:
        return migrated(saved, types or {})
    model: Model = from_data(saved["model"], MODEL_KINDS)
    return model
