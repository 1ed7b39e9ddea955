"""Intervals for numeric attributes, chosen by the decision."""

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import TABLE_OPTIONS, accepting, function, variant
from duckrough.options import choice

_METHOD = variant(
    "method",
    default="mdl",
    kind=choice("mdl", "discernibility"),
    help="Cut where that pays in bits, or until all classes are told apart.",
)


@function(
    "Cut points for each numeric attribute, and SQL that names a value's interval.",
    "rows",
    accepting(f"{TABLE_OPTIONS} max_objects", _METHOD),
    "attribute VARCHAR, cuts DOUBLE[], expression VARCHAR",
    example="FROM rough_cuts('sensors')",
)
def cuts(request: Request) -> Columns:
    from duckrough.search.cuts.cutting import cut_attributes

    found = cut_attributes(request.analysis)
    request.workers.stage = "writing the expressions"
    intervals = list(found.values())
    return {
        "attribute": list(found),
        "cuts": [item.cuts for item in intervals],
        "expression": request.workers.each(lambda at: intervals[at].expression, len(found), 0),
    }
