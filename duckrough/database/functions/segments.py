"""Where a metric is off, and why it moved.

The segments are found on a pool of the rows. Where there are more, a second scan counts them.
"""

from functools import partial
from typing import TYPE_CHECKING

from duckrough.database.bridge.pools import counters
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import BLOCK_OPTIONS, accepting, function, unset
from duckrough.runtime.parking import Parking

if TYPE_CHECKING:
    from duckrough.predict.segments.study import Study

_OPTIONS = accepting(
    "decision attributes exclude categorical of baseline max_length max_segments direction "
    f"decision_kind sample seed {BLOCK_OPTIONS} weight",
    unset("sample", "Search on at least this many objects. Up to 100,000 when not given."),
)
_COUNTERS = ("source_counter", "baseline_counter")
_studies: Parking["Study"] = Parking()


@function("", "pool", _OPTIONS, "result BIGINT, source_counter BIGINT, baseline_counter BIGINT")
def find_segments(request: Request) -> Columns:
    from duckrough.predict.segments.study import Study

    second = request.second("baseline")
    baseline = None if second is None else second.source
    study = Study(request.source, baseline, request.options, request.workers)
    return {"result": [_studies.add(study)]} | {
        name: counters.add(partial(study.count, side))
        for side, name in enumerate(_COUNTERS[: len(study.is_uncounted)])
        if study.is_uncounted[side]
    }


@function(
    "Where a metric is unusual or, against a baseline, why it moved.",
    "pool",
    _OPTIONS,
    "segment BIGINT, condition VARCHAR, objects BIGINT, value DOUBLE, expected DOUBLE, "
    "excess DOUBLE, strength DOUBLE, share DOUBLE, share_before DOUBLE, rate_effect DOUBLE, "
    "mix_effect DOUBLE, metric VARCHAR",
    after=find_segments,
    example="FROM rough_segments('sensors', of := 'leak')",
)
def segments(request: Request) -> Columns:
    for side in filter(None, [request, request.second("baseline")]):
        side.fields["pool"].finish()
    return _studies.get_while(request.value("result"), request.workers).columns()
