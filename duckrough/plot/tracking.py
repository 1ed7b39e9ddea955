"""A tracked table's history."""

from duckdb import DuckDBPyConnection
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from duckrough.plot.drawing import bare_axes, plain, result_of


def history(connection: DuckDBPyConnection, source: str, *, ax: Axes | None = None) -> Axes:
    """For each refresh of a tracked table, the attributes of its answer, and any alert."""
    rows = result_of(connection, "history", source, {})
    names = list(dict.fromkeys(name for attributes in rows["attributes"] for name in attributes))
    ax = bare_axes(ax)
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
            batches, heights = zip(*points, strict=True)
            ax.scatter(batches, heights, marker=marker, color=color, s=90, zorder=3, label=change)
    alerts = [
        batch
        for batch, action in zip(rows["batch"], rows["action"], strict=True)
        if action == "drifted"
    ]
    for batch in alerts:
        ax.axvline(batch, color="C3", linestyle=":", label="alert" if batch == alerts[0] else None)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_yticks(range(len(names)), list(map(plain, names)))
    ax.invert_yaxis()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="batch", title=plain(f"{source}: attributes in the answer"))
    return ax
