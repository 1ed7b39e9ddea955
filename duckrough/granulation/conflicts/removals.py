"""The conflicts on all attributes but one, for each, from a few scans."""

from collections.abc import Iterator

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.forecast import draw_sample
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles
from duckrough.granulation.scans.tile_scan import TileScan

_MOST_SCANS = 8
_SAMPLED = 50  # Of a list of the greatest length.


def lists_without_each(space: Space) -> Iterator[tuple[range, ConflictList]]:
    """Some attributes, and the conflicts without any one of them, where those are not too many.

    The attributes are halved until the conflicts on those outside a group are few. One list of
    these then serves all its members.
    """
    longest = plan.list_for_removals(space.table.enemy_pairs)

    def within(
        group: range, pairs: ConflictList, is_whole: bool
    ) -> Iterator[tuple[range, ConflictList]]:
        outside = pairs.attributes
        if is_whole and (len(group) == 1 or not pairs.size):
            yield group, pairs
            return
        if len(group) == 1:
            return
        if not is_whole and len(outside) > 1 and pairs.high_estimate <= longest:
            found = TileScan(space, outside, make_tiles(space, outside)).count(keep=True)
            pairs, is_whole = ConflictList(space, outside, found.kept), True
        if not is_whole and len(group) * _MOST_SCANS <= space.table.width:
            return
        first, second = group[: len(group) // 2], group[len(group) // 2 :]
        yield from within(first, pairs.narrowed(second), is_whole)
        yield from within(second, pairs.narrowed(first), is_whole)

    if space.table.width:
        yield from within(
            range(space.table.width), draw_sample(space, [], _SAMPLED / longest), False
        )
