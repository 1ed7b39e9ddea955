"""Counts the contenders of later rounds of a search on the probes that a scan has measured.

One more attribute costs a live probe a few instructions, where a scan of its own would cost all
the boxes and distances again. Each round goes on from the leader of the one before.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import shortened
from duckrough.granulation.scans.probes import HITS, Batch, Meeting, add_column, try_column
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import item


class Rounds(NamedTuple):
    contenders: Array  # The attributes of all rounds in a row, each leader after its rivals.
    is_leader: Array  # [contender]
    attributes: Array  # The contenders without repeats.
    slots: Array  # [contender]: its position among those


def make_rounds(rounds: Sequence[Sequence[int]]) -> Rounds:
    """Each round has its leader last."""
    contenders = np.array([attribute for entered in rounds for attribute in entered], np.int64)
    is_leader = [attribute == entered[-1] for entered in rounds for attribute in entered]
    attributes, slots = np.unique(contenders, return_inverse=True)
    return Rounds(contenders, np.array(is_leader, np.uint8), attributes, slots)


@inlined
def count_rounds(
    meeting: Meeting, live: int, rounds: Rounds, columns: Array, counts: Array, hits: Array
) -> int:
    """Take a batch through the rounds, and raise each contender's count. Gives its new size.

    The meeting's ruler has the tiles' attributes, and then each round's leader.
    `hits[contender]` gets the count of each probe that is live in its round.
    """
    own, tile, others, (places, rows, _, excesses), ruler = meeting
    known = own.points.shape[1]
    for index in range(len(counts)):
        if not live:
            break
        column, is_leader = columns[item(rounds.slots, index)], item(rounds.is_leader, index)
        known += is_leader
        batch = Batch(places, rows, hits[index], excesses)
        so_far = Meeting(own, tile, others, batch, shortened(ruler, known))
        if is_leader:
            found, live = add_column(so_far, live, column)
        else:
            rival = item(rounds.contenders, index)
            found, _ = try_column(so_far, live, rival, column, column, HITS)
        counts[np.uint64(index)] += found
    return live
