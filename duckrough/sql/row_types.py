"""The types of a row's columns. Asking SQL for each one is slow to plan on a wide table."""

import re

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[(),]""")
_NAME = re.compile(r'(?:"[^"]*")+ |\S+ ')


def column_types(row_type: str) -> list[str]:
    """From what `typeof` says of the whole row, as in STRUCT(a INTEGER, "b c" DECIMAL(9,2))."""
    types, depth, start = [], 0, len("STRUCT(")
    for token in _TOKEN.finditer(row_type, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0 or (depth == 0 and token[0] == ","):
            types.append(_NAME.sub("", row_type[start : token.start()], count=1))
            start = token.start() + len(", ")
    return types
