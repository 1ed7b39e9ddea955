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
    ax = bare_axes(ax)
    ax.step(costs, kept, where="post", color="lightgrey")
    ax.errorbar(costs, kept, rows["standard_error"], fmt="o", label="a set, and its standard error")
    if not options.get("spare"):
        without = [float("nan") if own is None else own for own in rows["kept_without"]]
        ax.plot(costs, without, "x", color="grey", label="if its weakest bundle fails")
    ax.plot(costs[first], kept[first], "o", color="C1", ms=13, fillstyle="none", label="enough")
    height, (low, high) = -float("inf"), ax.get_ylim()
    for cost, share, bundles in zip(costs[: first + 1], kept, rows["bundles"], strict=False):
        height = max(share - (high - low) / 18, height + (high - low) / 20)  # No labels overlap.
        label = plain(listed(bundles, 4)) or "none"
        ax.annotate(label, (cost, share), (9, height), textcoords=("offset points", "data"))
    if first < len(costs) - 1:
        ax.annotate("all", (costs[-1], kept[-1]), xytext=(-6, -16), textcoords="offset points")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="cost", ylabel="kept", title=plain(f"{source}: what each set of bundles keeps"))
    ax.legend(frameon=False, loc="best")
    return ax
