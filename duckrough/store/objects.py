"""A tracked reduct's rows as those of `__rough.objects` and `__rough.counts`, and back.

Each row holds its own class and categories as text. So they leave the database with it.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckrough.granulation.geometry.layers import ANY_LAYER, layers_to_arrow
from duckrough.runtime.arrays import Array
from duckrough.sql.arrow_forms import plain_array
from duckrough.store.checksums import MODULUS, linear_sum, row_hashes
from duckrough.store.head import Damaged
from duckrough.store.rows import (
    DIGEST,
    FULL,
    IDENTITY,
    LABEL,
    LAYER,
    NO_OBJECT,
    REDUCT,
    REDUCT_LAYER,
    VALUES,
    StoredRows,
    prefixed_keys,
    zero_counts,
)
from duckrough.table.attributes import CategoricalAttribute
from duckrough.table.codec import vocabularies
from duckrough.table.fit import Fit
from duckrough.table.vocabulary import Vocabulary

_TEXT = pa.large_string()
OBJECT = pa.struct(
    {
        "object": pa.int64(),
        "key": _TEXT,
        "decision": _TEXT,
        "layer": pa.int32(),
        "digest": pa.uint64(),
        "identity": pa.uint64(),
        "numbers": pa.large_list(pa.float64()),
        "categories": pa.large_list(_TEXT),
    }
)
_TERMS = ("neighbors", "same_class", "entropy_term")
COUNT = pa.struct(
    {"object": pa.int64(), "reduct_layer": pa.int32()}
    | dict.fromkeys((*_TERMS, *(f"reduct_{name}" for name in _TERMS)), pa.int32())
)


def stored_objects(fit: Fit, rows: StoredRows, ids: Array) -> pa.StructArray:
    floats, words = rows.floats, vocabularies(fit)
    is_word = are_words(fit, floats.shape[1] - VALUES)
    numbers = floats.take(VALUES + np.flatnonzero(~is_word), axis=1)

    def spelled(name: str, cell: int) -> pa.Array:
        codes = np.nan_to_num(floats[:, cell], nan=NO_OBJECT).astype(np.int64)
        return words[name].words.take(pa.array(codes, mask=codes < 0))

    by_column = [spelled(fit.names[at], VALUES + at) for at in np.flatnonzero(is_word).tolist()]
    by_row = np.arange(len(by_column) * len(rows)).reshape(len(by_column), len(rows)).T.ravel()
    columns = [
        pa.array(ids),
        rows.key_texts,
        spelled(fit.decision.name, LABEL),
        pa.array(
            rows.counts[:, LAYER], mask=(rows.counts[:, LAYER] == ANY_LAYER) | ~rows.is_object
        ),
        pa.array(rows.cells[:, DIGEST]),
        pa.array(rows.cells[:, IDENTITY]),
        _lists(pa.array(numbers.ravel()), len(rows)),
        _lists(pa.concat_arrays([pa.array([], _TEXT), *by_column]).take(by_row), len(rows)),
    ]
    return pa.StructArray.from_arrays(columns, fields=list(OBJECT))


def first_counts(rows: StoredRows, ids: Array) -> pa.StructArray:
    """One row for each object, with all of its counts."""
    objects = rows.is_object
    counts = rows.counts[objects]
    return _counts(ids[objects], counts, layers_to_arrow(counts[:, REDUCT_LAYER]))


def increments(ids: Array, steps: Array) -> pa.StructArray:
    return _counts(ids, steps, pa.nulls(len(ids), pa.int32()))


def checksums(objects: pa.StructArray, counts: pa.StructArray) -> list[int]:
    return [int(row_hashes(objects).sum()), sum_of_counts(counts)]


def sum_of_counts(counts: pa.StructArray) -> int:
    return linear_sum(*_count_columns(counts))


def exchanged(sums: Sequence[int], gone: Sequence[int], added: Sequence[int]) -> list[int]:
    return [(own - old + new) % MODULUS for own, old, new in zip(sums, gone, added, strict=True)]


def joined(chunks: list[pa.StructArray], kind: pa.StructType) -> pa.StructArray:
    """One array of the chunks. It empties the list, so that the rows are held only once."""
    chunks.sort(key=lambda chunk: chunk.field("object")[:1].to_pylist())
    if len({chunk.type for chunk in chunks}) > 1 or sum(chunk.nbytes for chunk in chunks) >= 2**31:
        chunks[:] = [plain_array(chunk).cast(kind) for chunk in chunks]
    rows = plain_array(pa.concat_arrays(chunks)) if chunks else pa.array([], kind)
    chunks.clear()
    return rows.cast(kind)


def read_rows(
    objects: pa.StructArray,
    counts: pa.StructArray,
    fit: Fit,
    width: int,
    expected: list[int] | None,
) -> tuple[StoredRows, Array, dict[str, Vocabulary]]:
    """The rows, their ascending ids, and the words for their codes. The fit need not know any.

    Each has `width` cells after the class. `expected` are their checksums, if those are known.
    """
    counted, columns = _count_columns(counts)
    if expected is not None and expected != checksums(objects, counts):
        raise Damaged
    if (np.diff(objects.field("object").to_numpy()) < 0).any():
        objects = objects.take(np.argsort(objects.field("object").to_numpy()))
    ids, size = objects.field("object").to_numpy(), len(objects)
    cells, words = _cells(objects, fit, width)
    sums, slots = np.zeros((len(columns), size), np.int32), np.searchsorted(ids, counted)
    if len(counted) and (slots.max() >= size or (ids[slots] != counted).any()):
        raise Damaged
    for total, column in zip(sums, columns, strict=True):
        np.add.at(total, slots, column)
    totals = zero_counts(size)
    totals[:, FULL], totals[:, REDUCT] = sums[1:3].T, sums[4:6].T
    totals[:, LAYER] = objects.field("layer").fill_null(ANY_LAYER).to_numpy()
    totals[:, REDUCT_LAYER] = sums[0] + ANY_LAYER
    return StoredRows(cells, totals, prefixed_keys(objects.field("key"))), ids, words


def items_of(objects: pa.StructArray, name: str, width: int) -> pa.Array:
    """All `numbers` or `categories`, row after row. Each row must have `width` of them."""
    items = plain_array(objects.field(name)).flatten()
    if len(items) != width * len(objects):
        raise Damaged
    return items


def _cells(objects: pa.StructArray, fit: Fit, width: int) -> tuple[Array, dict[str, Vocabulary]]:
    size, is_word, words = len(objects), are_words(fit, width), {}
    floats = np.empty((size, VALUES + width))
    cells, spelled = floats.view(np.uint64), np.flatnonzero(is_word).tolist()
    numbers = items_of(objects, "numbers", width - len(spelled))
    categories = items_of(objects, "categories", len(spelled))
    cells[:, DIGEST], cells[:, IDENTITY] = objects.field("digest"), objects.field("identity")
    places = VALUES + np.flatnonzero(~is_word) if spelled else slice(VALUES, None)
    floats[:, places] = numbers.to_numpy().reshape(size, width - len(spelled))

    def encode(name: str, texts: pa.Array, cell: int, missing: float) -> None:
        encoded = texts.dictionary_encode()
        words[name] = Vocabulary(encoded.dictionary)
        codes = encoded.indices.fill_null(-1).to_numpy()
        floats[:, cell] = np.where(codes < 0, missing, codes)

    encode(fit.decision.name, objects.field("decision"), LABEL, NO_OBJECT)
    for place, at in enumerate(spelled):
        own = categories.take(np.arange(place, len(categories), len(spelled)))
        encode(fit.attributes[at].name, own, VALUES + at, np.nan)
    return cells, words


def are_words(fit: Fit, width: int) -> Array:
    """For each cell after the class. Those after the attributes are numbers."""
    flags = np.zeros(width, bool)
    flags[: len(fit.attributes)] = [isinstance(at, CategoricalAttribute) for at in fit.attributes]
    return flags


def _lists(items: pa.Array, size: int) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.arange(size + 1) * (len(items) // (size or 1)), items)


def _counts(ids: Array, counts: Array, layers: pa.Array) -> pa.StructArray:
    columns = [pa.array(ids), layers]
    for neighbors, same_class in (counts[:, FULL].T, counts[:, REDUCT].T):
        columns += map(pa.array, (neighbors, same_class, neighbors - same_class))
    return pa.StructArray.from_arrays(columns, fields=list(COUNT))


def _count_columns(counts: pa.StructArray) -> tuple[Array, Array]:
    """The ids, and [column, row]. A layer is shifted so that NULL is 0, and layers add up too."""
    ids, layers, *terms = counts.flatten()
    shifted = layers.fill_null(ANY_LAYER).to_numpy() - ANY_LAYER
    return ids.to_numpy(), np.stack([shifted, *(term.to_numpy() for term in terms)])
