"""A chart of where a metric is off."""

import textwrap
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from matplotlib.axes import Axes

from duckrough.plot.drawing import bare_axes, plain, result_of


def segments(
    connection: DuckDBPyConnection, source: str, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Each segment's value against the expected one or, with `baseline`, its two effects."""
    rows = result_of(connection, "segments", source, options)
    places = np.arange(len(rows["segment"]))
    ax = bare_axes(ax, 8, 1.8 + 0.5 * len(places))
    if not len(places):
        ax.set_title(plain(f"{source}: no segment stands out"))
        ax.set_axis_off()
        return ax
    is_change = options.get("baseline") is not None
    names = ("rate_effect", "mix_effect") if is_change else ("value", "expected")
    colors = ("C0", "C1" if is_change else "lightgrey")
    for offset, name, color in zip((-0.2, 0.2), names, colors, strict=True):
        widths = np.array(rows[name], float)
        ax.barh(places + offset, widths, 0.4, color=color, label=name.replace("_", " "))
    labels = [
        plain(textwrap.fill("the rest" if condition == "true" else condition, 40))
        for condition in rows["condition"]
    ]
    ax.set_yticks(places, labels)
    ax.set_ylim(len(places) - 0.4, -0.6)
    ax.set_title(plain(f"{source}: {'the change in ' * is_change}the {rows['metric'][0]}"))
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
