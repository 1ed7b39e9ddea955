"""A row of `rough.tracked_tables`: which source is tracked, and with what options."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

from duckrough.errors import RoughError, shown
from duckrough.options import OPTIONS, Options, parse_options

FORMAT_VERSION = 4
OLDEST_READABLE = 3  # From here on the tables are today's, so reading needs no migration.
PUBLIC, STORE = "rough", "__rough"  # The schema that users read, and the one that we write.
ENTRIES = (PUBLIC, "tracked_tables")

# The options of either method, and those of only one.
_SHARED = "decision attributes exclude categorical scale bins missing key delta metric keep mode"
_OWN = {
    "reduct": "max_objects measure beta tolerance prune radii",
    "select": "max_attributes sample seed decision_kind method time groups independent",
}


@dataclass(frozen=True)
class Entry:
    table_id: int
    format_version: int
    options: Options
    options_json: str
    state_json: str | None  # The column plan. In format 1, the fit and the answer.

    @property
    def is_outdated(self) -> bool:
        return self.format_version < FORMAT_VERSION

    def refuse_older_than(self, version: int) -> None:
        if self.format_version < version:
            raise RoughError(
                f"the tracking data has the older format {self.format_version}; to migrate it, "
                "open the file for writing with duckrough.connect, or call rough_refresh there"
            )

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Entry":
        refuse_newer_format(row["format_version"])
        if not isinstance(table_id := row["table_id"], int):  # It goes into SQL as it is.
            raise RoughError("rough.tracked_tables is not duckrough's table; rename or drop it")
        options = _options_from_json(row["options"])
        return cls(table_id, row["format_version"], options, row["options"], row["state"])


@lru_cache(64)  # Each write needs them.
def _options_from_json(text: str) -> Options:
    stored = json.loads(text)
    return replace(parse_options(stored), delta=stored["delta"])


def options_to_json(options: Options) -> str:
    """Only those that the method uses. Any other must be at its default."""
    values, used = asdict(options), f"{_SHARED} {_OWN[options.method]}".split()
    for method, names in _OWN.items():
        for name in names.split():
            if name not in used and values[name] != OPTIONS[name].default:
                raise RoughError(
                    f"{name} has no use with method := {shown(options.method)}; "
                    f"drop it, or give method := {shown(method)}"
                )
    if options.method == "reduct" and options.scale == "rank":
        raise RoughError(
            "scale must be one of 'minmax', 'none' for a tracked reduct, not 'rank', "
            "since one new row would move the ranks of all others"
        )
    if options.method == "reduct":
        values["delta"] = options.radius
    used = [name for name in used if name != "radii"]
    used += [name for name in ("missing_values", "radii") if values[name] is not None]
    kept = {name: value for name, value in values.items() if name in used}
    return json.dumps(kept, ensure_ascii=False)


def refuse_newer_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise RoughError(
            f"the tracking data has format version {version}, and this duckrough reads versions "
            f"up to {FORMAT_VERSION}; upgrade duckrough"
        )
