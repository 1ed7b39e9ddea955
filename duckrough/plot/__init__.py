"""Charts of the functions' results. Needs the `plot` extra.

Each takes a connection, a source and the options of the function behind it. It draws on `ax`,
or on a new figure, and returns the axes.
"""

from importlib.util import find_spec

from duckrough.errors import missing_extra

if find_spec("matplotlib") is None:
    raise missing_extra("duckrough.plot", "plot")

from duckrough.plot.budget import budget
from duckrough.plot.effects import effects
from duckrough.plot.objects import boundary
from duckrough.plot.scores import importance, steps, sweep
from duckrough.plot.segments import segments
from duckrough.plot.tracking import history

__all__ = ["boundary", "budget", "effects", "history", "importance", "segments", "steps", "sweep"]
