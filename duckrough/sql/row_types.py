"""The names and types of a row's columns. Asking SQL for each is slow to plan on a wide table."""

import re

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[(),]""")
_FIELD = re.compile(r'(?s)((?:"[^"]*")+|\S+) (.*)')


def columns_of(row_type: str) -> dict[str, list[str]]:
    """From what `typeof` says of the whole row, as in STRUCT(a INTEGER, "b c" DECIMAL(9,2))."""
    names, types, depth, start = [], [], 0, len("STRUCT(")
    for token in _TOKEN.finditer(row_type, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0 or (depth == 0 and token[0] == ","):
            ((name, sql_type),) = _FIELD.findall(row_type[start : token.start()])
            names.append(name[1:-1].replace('""', '"') if name.startswith('"') else name)
            types.append(sql_type)
            start = token.start() + len(", ")
    return {"names": names, "types": types}
