"""The objects on two attributes."""

from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import BinderException, DuckDBPyConnection
from matplotlib.axes import Axes

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import call_sql
from duckrough.database.sources import file_and_name, outputs_of
from duckrough.errors import RoughError, shown
from duckrough.plot.drawing import bare_axes, plain
from duckrough.runtime.arrays import Array
from duckrough.sql.names import identifier, literal
from duckrough.sql.scratch import typed_cells
from duckrough.sql.templates import read_sql
from duckrough.table.columns import MISSING_CODE, Column

_MOST_POINTS = 20_000  # More would only cover each other.


def boundary(
    connection: DuckDBPyConnection,
    source: str,
    x: str,
    y: str,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The objects on two attributes, with a ring round those in the boundary region.

    Neighbourhoods are those of the two attributes, unless `attributes` says otherwise. Of a
    large table an even part is drawn.
    """
    table = _points(connection, source, x, y, options)
    (xs, has_x), (ys, has_y) = _coordinates(table.column(0)), _coordinates(table.column(1))
    drawn = np.flatnonzero(has_x & has_y)
    if not len(drawn):
        raise RoughError(f"no object has both {shown(x)} and {shown(y)}; choose other attributes")
    drawn = drawn[:: len(drawn) // _MOST_POINTS + 1]
    xs, ys = xs[drawn], ys[drawn]
    classes, regions = (table.column(index).to_numpy()[drawn] for index in (2, 3))
    ax, size = bare_axes(ax), float(np.clip(12000 / len(drawn), 2, 25))
    labels = sorted(set(classes))
    marks = []
    for label in labels:
        own = classes == label
        dots = ax.scatter(xs[own], ys[own], s=size, linewidths=0, label=plain(label))
        dots.set_zorder(2 - own.mean())  # A rare class is drawn on top, where it can be seen.
        marks.append(dots)
    marked = regions == "boundary"
    rings = ax.scatter(
        xs[marked],
        ys[marked],
        s=size * 4,
        facecolors="none",
        edgecolors="0.45",
        linewidths=0.5,
        zorder=0.5,  # Beneath the dots, whose colours a crowd of rings would hide.
        label="boundary",
    )
    ax.set(
        xlabel=plain(x),
        ylabel=plain(y),
        title=plain(f"{source}: {marked.mean():.0%} of the objects are in the boundary"),
    )
    # Left to itself, the legend omits a label that starts with an underscore.
    legend = ax.legend(
        [*marks, rings],
        ["class"] * len(marks) + ["boundary"],
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        markerscale=max(4 / size**0.5, 1),
    )
    for text, label in zip(legend.get_texts(), labels, strict=False):
        text.set_text(plain(label))
    return ax


def _points(
    connection: DuckDBPyConnection, source: str, x: str, y: str, options: dict[str, Any]
) -> pa.Table:
    """Each object's x, y, class and region."""
    outputs = connection.sql(f"SELECT {outputs_of(literal(source))}").fetchall()[0][0]
    given = {"attributes": [x, y], **options, "key": "__rough_id"}
    if outputs and given.get("decision") is None:
        given["decision"] = outputs[-1]
    granules = PUBLIC_FUNCTIONS["granules"]
    file, name = file_and_name(literal(source))
    query = read_sql(
        "plot_boundary",
        granules=call_sql(granules, "__rough_points", given),
        file=file,
        source=name,
        x=identifier(x),
        y=identifier(y),
    )
    try:
        return connection.sql(query).to_arrow_table()
    except BinderException:  # No such column. The function itself gives the better message.
        connection.execute(call_sql(granules, source, given | {"key": None})).fetchall()
        raise


def _coordinates(cells: pa.ChunkedArray) -> tuple[Array, Array]:
    """The values as an axis takes them, and which are not missing."""
    column = Column("", *typed_cells(cells.combine_chunks()))
    if column.holds_numbers:
        numbers = column.numbers()
        return numbers, ~np.isnan(numbers)
    codes, words, _ = column.categories
    if column.holds_date_text:
        seconds = column.numbers()
        return np.nan_to_num(seconds).astype("datetime64[s]"), ~np.isnan(seconds)
    if column.kind == "temporal":
        return column.cells.to_numpy(zero_copy_only=False), codes != MISSING_CODE
    return np.array([*map(plain, words.to_pylist()), ""])[codes], codes != MISSING_CODE
