"""A chart of what a points model does."""

import re
import textwrap
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from matplotlib.axes import Axes

from duckrough.plot.drawing import bare_axes, plain, result_of

_COLUMNS, _WIDTH, _HEIGHT = 3, 3.9, 2.7  # Of the panels, in inches.
_GUARDS = r' AND isfinite\([^()]*\)| OR (isfinite\([^()]*\) IS NOT TRUE|(\w+|"[^"]*") IS NULL)'
_BOUND = r" (>=?|<=?) (-?[\d.]+(?:e[-+]?\d+)?)"


def effects(
    connection: DuckDBPyConnection,
    source: str | None = None,
    *,
    ax: Axes | None = None,
    terms: int = 6,
    **options: Any,
) -> Axes:
    """A panel for each of the most important `terms`: a curve, or a bar for each piece.

    Of over two classes, `of` says whose are drawn.
    """
    found = result_of(connection, "effects", source, options)
    rows = [dict(zip(found, cells, strict=True)) for cells in zip(*found.values(), strict=True)]
    rows = [row for row in rows if row["decision"] == rows[0]["decision"]]
    count = min(terms, rows[-1]["term"])
    across, down = min(count, _COLUMNS) or 1, -(-count // _COLUMNS) or 1
    ax = bare_axes(ax, _WIDTH * across, _HEIGHT * down + 0.5)
    ax.set_axis_off()
    shown = f"{count} of {rows[-1]['term']} terms" if count else "no attribute earns a term"
    name = options.get("model") or source
    ax.set_title(plain(f"{name}: points for {rows[0]['decision']} ({shown})"), pad=8)
    for place in range(count):
        pieces = [row for row in rows if row["term"] == place + 1]
        is_curve = any(piece["slope"] for piece in pieces)
        left = 0.16 if is_curve else 0.5  # Room for the labels.
        x, y = (place % across + left) / across, (down - 1 - place // across + 0.17) / down
        panel = bare_axes(ax.inset_axes((x, y, (0.96 - left) / across, 0.69 / down)))
        panel.set_title(plain(" | ".join(pieces[0]["attributes"])), fontsize=10, loc="right")
        (_draw_curve if is_curve else _draw_bars)(panel, pieces)
        panel.tick_params(labelsize=8)
    return ax


def _draw_curve(ax: Axes, pieces: list[dict[str, Any]]) -> None:
    ranges = [(piece, re.findall(_BOUND, piece["condition"])[-2:]) for piece in pieces[:-1]]
    cuts = [float(cut) for _, bounds in ranges for _, cut in bounds]
    margin = (max(cuts) - min(cuts)) / 20
    corners = []
    for piece, bounds in ranges:
        ends = {operator[0]: float(cut) for operator, cut in bounds}
        xs = ends.get(">", min(cuts) - margin), ends.get("<", max(cuts) + margin)
        corners += [(x, piece["points"] + piece["slope"] * x) for x in xs]
    ax.plot(*zip(*corners, strict=True), color="C0")
    ax.set_ylabel("points", fontsize=8)
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    if pieces[-1]["objects"]:
        ax.axhline(pieces[-1]["points"], color="C1", linestyle=":", label="missing")
        ax.legend(frameon=False, fontsize=7)


def _draw_bars(ax: Axes, pieces: list[dict[str, Any]]) -> None:
    pieces = sorted((piece for piece in pieces if piece["objects"]), key=lambda own: own["points"])
    points, places = [piece["points"] for piece in pieces], np.arange(len(pieces))
    labels = map(_label, pieces)
    ax.barh(places, points, color=["C3" if own > 0 else "C0" for own in points])
    ax.set_xlabel("points", fontsize=8, labelpad=1)
    ax.set_yticks(places, [plain(textwrap.shorten(label, 34, placeholder="…")) for label in labels])


def _label(piece: dict[str, Any]) -> str:
    """The comparisons of each attribute in the title, without its name and without rare cases."""
    found: dict[str, list[str]] = {name: [] for name in piece["attributes"]}
    owner = piece["attributes"][0]
    for comparison in re.sub(_GUARDS, "", piece["condition"]).split(" AND "):
        owner = max((name for name in found if name in comparison), key=len, default=owner)
        short = re.sub(rf'"?\b{re.escape(owner)}\b"? (= |IN )?|[()\']', "", comparison)
        found[owner].append(re.sub("^(<>|NOT IN)", "not", short))
    return " | ".join(", ".join(own) or "any" for own in found.values())
