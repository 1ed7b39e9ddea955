"""Charts of a search's scores."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from duckrough.errors import RoughError
from duckrough.plot.drawing import bare_axes, plain, result_of


def steps(
    connection: DuckDBPyConnection,
    source: str,
    *,
    select: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The score after each step of `rough_reduct`, or with `select` of `rough_select`."""
    rows = result_of(connection, "select" if select else "reduct", source, options)
    ax = bare_axes(ax)
    ax.plot(rows["step"], rows["score"], marker="o", label="chosen so far")
    ax.set_xticks(
        rows["step"], [f"+ {plain(name)}" for name in rows["attribute"]], rotation=30, ha="right"
    )
    measure = "score" if select else options.get("measure", "entropy")
    ax.set_ylabel(
        f"{measure} ({'lower' if measure in ('entropy', 'error') else 'higher'} is better)"
    )
    ax.set_title(
        plain(f"{source}: score by step" if rows["step"] else f"{source}: no attribute was chosen")
    )
    if rows.get("full_score"):
        ax.axhline(rows["full_score"][0], color="grey", linestyle="--", label="all attributes")
        ax.legend(frameon=False)
    return ax


def importance(
    connection: DuckDBPyConnection,
    source: str,
    *,
    top: int = 20,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The importance (bars) and stability (dots) of the first `top` rows of `rough_importance`."""
    if top < 1:
        raise RoughError(f"top is the number of attributes to show, so at least 1, not {top}")
    found = result_of(connection, "importance", source, options)
    rows = {name: values[:top] for name, values in found.items()}
    places = np.arange(len(rows["attribute"]))
    ax = bare_axes(ax, 7, 1.8 + 0.25 * len(places))
    ax.barh(
        places, rows["importance"], color=np.where(rows["selected"], "C0", "lightgrey").tolist()
    )
    labels = [
        plain(name) + " (see warning)" * (warning is not None)
        for name, warning in zip(rows["attribute"], rows["warning"], strict=True)
    ]
    ax.set_yticks(places, labels)
    ax.set_ylim(len(places) - 0.4, -0.6)
    ax.set_xlabel("importance (grey: not selected)", color="C0")
    shares = ax.twiny()
    shares.spines["right"].set_visible(False)
    shares.plot(rows["stability"], places, color="C1", marker="o", linestyle="")
    shares.set_xlim(-0.03, 1.03)
    shares.set_xlabel("stability", color="C1")
    ax.set_title(plain(f"{source}: importance"))
    return ax


def sweep(
    connection: DuckDBPyConnection, source: str, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """The information and the size of the reduct at each delta of `rough_sweep`."""
    rows = result_of(connection, "sweep", source, options)
    order = np.argsort(rows["delta"])
    deltas, information, sizes = (
        np.array(rows[name])[order] for name in ("delta", "information", "size")
    )
    ax = bare_axes(ax)
    ax.plot(deltas, information, marker="o")
    ax.set(xlabel="delta", title=plain(f"{source}: the reduct by delta"))
    ax.set_ylabel("information (bits)", color="C0")
    counts = ax.twinx()
    counts.spines["top"].set_visible(False)
    counts.set_ylabel("attributes in the reduct", color="C1")
    counts.yaxis.set_major_locator(MaxNLocator(integer=True))
    counts.plot(deltas, sizes, color="C1", marker="s", linestyle="--")
    counts.set_ylim(bottom=0)
    return ax
