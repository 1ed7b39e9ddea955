"""The conflicts on all attributes but one, for each, from a few scans."""

from collections.abc import Callable

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList, list_conflicts
from duckrough.granulation.conflicts.draws import draw_sample
from duckrough.granulation.geometry.space import Space

_MOST_SCANS = 8  # With more, a scan for each group of attributes is quicker.
_SAMPLED = 50  # Pairs of a list of the greatest length: enough to tell that it is too long.


def removals_from_lists(space: Space, merit: Callable[[ConflictList], float]) -> dict[int, float]:
    """The merit of the conflicts without each attribute, where those are not too many.

    The attributes are halved until the conflicts on those outside a group are few. One list of
    these then serves all its members.
    """
    longest, merits = plan.list_for_removals(space.table), dict[int, float]()

    def within(group: range, pairs: ConflictList, is_whole: bool) -> None:
        if is_whole and (len(group) == 1 or not pairs.size):
            merits.update(dict.fromkeys(group, merit(pairs)))
        elif len(group) > 1:
            if not is_whole and len(pairs.attributes) > 1 and pairs.high_estimate <= longest:
                pairs, is_whole = list_conflicts(space, pairs.attributes), True
            if is_whole or len(group) * _MOST_SCANS > space.table.width:
                first, second = group[: len(group) // 2], group[len(group) // 2 :]
                within(first, pairs.narrowed(second), is_whole)
                within(second, pairs.narrowed(first), is_whole)

    within(range(space.table.width), draw_sample(space, [], _SAMPLED / longest), False)
    return merits
