"""Charts of the functions' results. Needs the `plot` extra.

Each takes a connection, a source and the options of the function behind it. It draws on `ax`,
or on a new figure, and returns the axes.
"""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import call_sql
from duckrough.errors import RoughError, missing_extra, shown
from duckrough.names import identifier, literal
from duckrough.templates import read_sql

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError:
    raise missing_extra("duckrough.plot", "plot") from None

__all__ = ["boundary", "history", "steps", "sweep"]

_MOST_POINTS = 20_000


def _result(
    connection: DuckDBPyConnection, function: str, source: str, options: dict[str, Any]
) -> dict[str, list[Any]]:
    query = call_sql(PUBLIC_FUNCTIONS[function], source, options)
    columns: dict[str, list[Any]] = connection.sql(query).to_arrow_table().to_pydict()
    return columns


def _axes(ax: Axes | None) -> Axes:
    ax = ax or pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _plain(name: str) -> str:
    """matplotlib takes what stands between dollar signs for a formula."""
    return name.replace("$", r"\$")


def _count_axis(ax: Axes, label: str) -> Axes:
    twin = ax.twinx()
    twin.spines["top"].set_visible(False)
    twin.set_ylabel(label, color="C1")
    twin.yaxis.set_major_locator(MaxNLocator(integer=True))
    return twin


def steps(
    connection: DuckDBPyConnection,
    source: str,
    *,
    select: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The score after each step of `rough_reduct`, or with `select` of `rough_select`."""
    rows = _result(connection, "select" if select else "reduct", source, options)
    ax = _axes(ax)
    ax.plot(rows["step"], rows["score"], marker="o", label="chosen so far")
    ax.set_xticks(
        rows["step"], [f"+ {_plain(name)}" for name in rows["attribute"]], rotation=30, ha="right"
    )
    ax.set_ylabel("information (bits)" if select else options.get("measure", "entropy"))
    ax.set_title(
        _plain(f"{source}: score by step" if rows["step"] else f"{source}: no attribute was chosen")
    )
    if rows.get("full_score"):
        ax.axhline(rows["full_score"][0], color="grey", linestyle="--", label="all attributes")
        ax.legend(frameon=False)
    return ax


def sweep(
    connection: DuckDBPyConnection, source: str, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """The information and the size of the reduct at each delta of `rough_sweep`."""
    rows = _result(connection, "sweep", source, options)
    deltas, information, sizes = (
        np.array(sorted(zip(rows["delta"], rows["information"], rows["size"], strict=True)))
        .reshape(-1, 3)
        .T
    )
    ax = _axes(ax)
    ax.plot(deltas, information, marker="o")
    ax.set(xlabel="delta", title=_plain(f"{source}: the reduct by delta"))
    ax.set_ylabel("information (bits)", color="C0")
    counts = _count_axis(ax, "attributes in the reduct")
    counts.plot(deltas, sizes, color="C1", marker="s", linestyle="--")
    counts.set_ylim(bottom=0)
    return ax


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
    ax, size = _axes(ax), float(np.clip(6000 / len(table), 2, 25))
    for label in sorted(set(classes)):
        ax.scatter(
            xs[classes == label], ys[classes == label], s=size, linewidths=0, label=_plain(label)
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
        xlabel=_plain(x),
        ylabel=_plain(y),
        title=_plain(f"{source}: {marked.mean():.0%} of the objects are in the boundary"),
    )
    ax.legend(
        frameon=False, loc="upper left", bbox_to_anchor=(1, 1), markerscale=max(4 / size**0.5, 1)
    )
    return ax


def history(connection: DuckDBPyConnection, source: str, *, ax: Axes | None = None) -> Axes:
    """For each fold of a tracked table, which attributes were in its reduct."""
    rows = _result(connection, "history", source, {})
    names = list(dict.fromkeys(name for attributes in rows["attributes"] for name in attributes))
    ax = _axes(ax)
    for height, name in enumerate(names):
        held = [
            (batch - 0.5, 1)
            for batch, attributes in zip(rows["batch"], rows["attributes"], strict=True)
            if name in attributes
        ]
        ax.broken_barh(held, (height - 0.3, 0.6), color="C0")
    for change, marker, color in (("added", "P", "C1"), ("removed", "X", "C3")):
        points = [
            (batch, names.index(name))
            for batch, changed in zip(rows["batch"][1:], rows[change][1:], strict=True)
            for name in changed
        ]
        if points:
            ax.scatter(
                [batch for batch, _ in points],
                [height for _, height in points],
                marker=marker,
                color=color,
                s=90,
                zorder=3,
                label=change,
            )
            ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_yticks(range(len(names)), list(map(_plain, names)))
    ax.invert_yaxis()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="batch", title=_plain(f"{source}: attributes in the reduct"))
    return ax
