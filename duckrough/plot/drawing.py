"""What the charts share."""

from typing import Any

from duckdb import DuckDBPyConnection
from matplotlib import pyplot
from matplotlib.axes import Axes

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import call_sql


def result_of(
    connection: DuckDBPyConnection, function: str, source: str | None, options: dict[str, Any]
) -> dict[str, list[Any]]:
    query = call_sql(PUBLIC_FUNCTIONS[function], source, options)
    columns: dict[str, list[Any]] = connection.sql(query).to_arrow_table().to_pydict()
    return columns


def bare_axes(ax: Axes | None, width: float = 7, height: float = 4) -> Axes:
    """The size, in inches, is for a new figure."""
    ax = ax or pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(name: str) -> str:
    """matplotlib takes what stands between dollar signs for a formula."""
    return name.replace("$", r"\$")
