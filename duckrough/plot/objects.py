"""The objects on two attributes."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from matplotlib.axes import Axes

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import call_sql
from duckrough.errors import RoughError, shown
from duckrough.plot.drawing import bare_axes, plain
from duckrough.sql.names import identifier, literal
from duckrough.sql.templates import read_sql

_MOST_POINTS = 20_000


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
    granules = call_sql(PUBLIC_FUNCTIONS["granules"], source, {"attributes": [x, y], **options})
    csv, name = (read_sql(part, source=literal(source)) for part in ("source_csv", "source_name"))
    query = read_sql(
        "plot_boundary", granules=granules, csv=csv, source=name, x=identifier(x), y=identifier(y)
    )
    table = connection.sql(query).to_arrow_table()
    if not len(table):
        raise RoughError(f"no object has both {shown(x)} and {shown(y)}; choose other attributes")
    table = table.take(np.arange(0, len(table), len(table) // _MOST_POINTS + 1))
    xs, ys, classes, regions = (column.to_numpy() for column in table.columns)
    ax, size = bare_axes(ax), float(np.clip(6000 / len(table), 2, 25))
    for label in sorted(set(classes)):
        ax.scatter(
            xs[classes == label], ys[classes == label], s=size, linewidths=0, label=plain(label)
        )
    marked = regions == "boundary"
    ax.scatter(
        xs[marked],
        ys[marked],
        s=size * 2.5,
        facecolors="none",
        edgecolors="black",
        linewidths=0.4,
        label="boundary",
    )
    ax.set(
        xlabel=plain(x),
        ylabel=plain(y),
        title=plain(f"{source}: {marked.mean():.0%} of the objects are in the boundary"),
    )
    ax.legend(
        frameon=False, loc="upper left", bbox_to_anchor=(1, 1), markerscale=max(4 / size**0.5, 1)
    )
    return ax
