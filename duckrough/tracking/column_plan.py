"""Which columns of a tracked table SQL reads, and how it hashes them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from duckrough.options import Options
from duckrough.table.decision import is_identifier_name
from duckrough.tracking.delivery import source_of

# `hash` confuses values of other types: 0 and -1 as HUGEINT, 'a' and 'A' under a collation.
_HASHES_WELL = re.compile(
    r"BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DATE|TIMESTAMP[A-Z_ ]*"
    r"|DECIMAL\((\d|1[0-8]),\d+\)"
)


@dataclass(frozen=True)
class ColumnPlan:
    """It holds for columns that are added later, too. The default one reads all."""

    decision: str | None = None
    only: list[str] | None = None  # If set, no other column is read.
    unread: list[str] = field(default_factory=list)
    by_value: list[str] = field(default_factory=list)  # The others are hashed as text.
    primary_key: list[str] = field(default_factory=list)
    # Attributes of a state from format 1, which today's rules might leave out.
    inherited: list[str] = field(default_factory=list)

    def renewed(
        self, types: Mapping[str, str], options: Options, primary_key: Sequence[str]
    ) -> "ColumnPlan":
        """Leaves out the columns that cannot become attributes, whatever their values."""
        source = source_of(None, types, 0)

        def spelled(names: Iterable[str | None]) -> set[str]:
            found = (source.find(name) for name in names if name is not None)
            return {column.name for column in found if column is not None}

        if options.attributes is None:
            read = spelled(options.categorical) | {
                column.name
                for column in source.columns
                if column.kind not in ("other", "temporal") and not is_identifier_name(column.name)
            }
        else:
            read = spelled(options.attributes)
        read = read - spelled(options.exclude) | spelled(
            [self.decision, options.key, *self.inherited]
        )
        return ColumnPlan(
            self.decision,
            None if options.attributes is None else sorted(read),
            sorted(types.keys() - read) if options.attributes is None else [],
            sorted(name for name in read if _HASHES_WELL.fullmatch(types[name])),
            list(primary_key),
            self.inherited,
        )

    def reads(self, name: str) -> bool:
        return name not in self.unread if self.only is None else name in self.only

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str | None) -> "ColumnPlan":
        return cls(**json.loads(text or "{}"))
