"""The chart of what each set of bundles costs and keeps."""

from typing import Any

from duckdb import DuckDBPyConnection
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from duckrough.errors import listed
from duckrough.plot.drawing import bare_axes, plain, result_of


def budget(
    connection: DuckDBPyConnection, source: str, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Cost against `kept` for the sets of `rough_budget`, named up to the first that is enough."""
    rows = result_of(connection, "budget", source, options)
    costs, kept, first = rows["cost"], rows["kept"], rows["enough"].index(True)
    ax = bare_axes(ax, 8, 4.5)
    ax.step(costs, kept, where="post", color="lightgrey")
    ax.errorbar(costs, kept, rows["standard_error"], fmt="o", label="a set, and its standard error")
    if not options.get("spare"):
        without = [float("nan") if own is None else own for own in rows["kept_without"]]
        ax.plot(costs, without, "x", color="grey", label="if its weakest bundle fails")
    ax.plot(costs[first], kept[first], "o", color="C1", ms=13, fillstyle="none", label="enough")
    gap = (ax.get_ylim()[1] - ax.get_ylim()[0]) / 20  # The height of a label.
    heights = [share - gap for share in kept[: first + 1]]
    for place in reversed(range(first)):
        heights[place] = min(heights[place], heights[place + 1] - gap)
    ax.set_ylim(bottom=min(ax.get_ylim()[0], heights[0] - gap))
    sets: list[list[str]] = [[], *rows["bundles"]]
    line = {"arrowstyle": "-", "color": "0.7", "relpos": (0, 0.5)}
    for place, height in enumerate(heights):
        ax.annotate(
            plain(_label(sets[place + 1], sets[place])),
            (costs[place], kept[place]),
            (14, height),
            textcoords=("offset points", "data"),
            va="center",
            fontsize=9,
            arrowprops=line,
        )
    if first < len(costs) - 1:
        ax.annotate("all", (costs[-1], kept[-1]), xytext=(-6, 7), textcoords="offset points")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="cost", ylabel="kept", title=plain(f"{source}: what each set of bundles keeps"))
    ax.legend(frameon=False, loc="lower right")
    return ax


def _label(bundles: list[str], cheaper: list[str]) -> str:
    """A long set is named by how it differs from the one before."""
    if len(bundles) <= 3:
        return ", ".join(bundles) or "none"
    added = [f"+ {name}" for name in bundles if name not in cheaper]
    return listed(added + [f"− {name}" for name in cheaper if name not in bundles], 3)
