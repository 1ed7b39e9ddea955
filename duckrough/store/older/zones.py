"""Up to format 3, a TIMESTAMPTZ was stored as text in the writer's time zone. It is now in UTC."""

from dataclasses import replace

import numpy as np

from duckrough.options import Options
from duckrough.store.older import OlderState
from duckrough.store.rows import LABEL, VALUES, prefixed_keys
from duckrough.table.columns import ZONED, in_utc
from duckrough.table.vocabulary import Vocabulary


def rows_in_utc(older: OlderState, options: Options) -> OlderState:
    """Where two writers spelled one time in two ways, both become one word."""
    rows, layout, words = older.rows, older.head.summary.layout, dict(older.words)
    if rows is None or layout is None:
        return older
    zoned = {name for name, kind in layout["types"].items() if kind == ZONED}
    cells = {item["name"]: VALUES + at for at, item in enumerate(layout["fit"]["attributes"])}
    for name in zoned & words.keys():
        merged = in_utc(words[name].words).dictionary_encode()
        codes = rows.floats[:, cells.get(name, LABEL)]
        is_word = codes >= 0
        codes[is_word] = merged.indices.take(codes[is_word].astype(np.int64))
        words[name] = Vocabulary(merged.dictionary)
    if options.key is not None and options.key.lower() in map(str.lower, zoned):
        rows = replace(rows, keys=prefixed_keys(in_utc(rows.key_texts)))
    return replace(older, rows=rows, words=words)
