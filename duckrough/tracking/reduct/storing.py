"""A ledger from what is stored, and the edits that store a refresh."""

import numpy as np
import pyarrow as pa

from duckrough.options import Options
from duckrough.store.checksums import row_hashes
from duckrough.store.edits import Edits
from duckrough.store.head import Manifest, Summary
from duckrough.store.objects import (
    exchanged,
    first_counts,
    increments,
    read_rows,
    stored_objects,
    sum_of_counts,
)
from duckrough.store.rows import join_rows
from duckrough.tracking.reduct.ledger import Ledger, Revision
from duckrough.tracking.reduct.state import State

# The counts are added up once there are more increments than objects, and at least this many,
# since fewer take no time to read.
_FEWEST_INCREMENTS = 10_000


def load_ledger(
    objects: pa.StructArray, counts: pa.StructArray, summary: Summary, options: Options
) -> Ledger:
    wordless, expected = State.of(summary, {}, options), summary.manifest.checksums
    rows, ids, words = read_rows(objects, counts, wordless.fit, wordless.width, expected)
    return Ledger(State.of(summary, words, options), rows, ids)


def edits_of(
    ledger: Ledger, revision: Revision, state: State, manifest: Manifest, token: int
) -> Edits:
    """`manifest` is the ledger's, and `state` is that after the revision."""
    stored, new_ids = ledger.rows, ledger.next_ids(len(revision.added))
    gone, gone_ids = stored.take(revision.removed), ledger.ids[revision.removed]
    # The old rows are needed for their checksum. For a few rows, a second call would take as long.
    both = stored_objects(state.fit, join_rows(gone, revision.added), np.append(gone_ids, new_ids))
    old_hashes, new_hashes = np.split(row_hashes(both), [len(gone)])
    old = [int(old_hashes.sum()), sum_of_counts(first_counts(gone, gone_ids)) if len(gone) else 0]
    appended = manifest.increments + len(revision.recounted)
    is_due = appended > max(ledger.totals.objects, _FEWEST_INCREMENTS)
    # Another reduct gives the objects other layers, which no increment holds.
    if is_due or state.reduct != ledger.state.reduct:
        uncounted, appended, old[1] = ledger.ids[ledger.slots], 0, manifest.checksums[1]
        rows, slots = ledger.rows_after(revision)
        counts = first_counts(rows, np.append(ledger.ids[slots], new_ids))
    else:
        steps, uncounted = revision.counts - stored.counts[revision.recounted], gone_ids
        counts = increments(ledger.ids[revision.recounted], steps)
        counts = pa.concat_arrays([counts, first_counts(revision.added, new_ids)])
    sums = exchanged(manifest.checksums, old, [int(new_hashes.sum()), sum_of_counts(counts)])
    added = {"objects": both[len(gone) :], "counts": counts}
    return Edits(Manifest(token, sums, appended), added, {"objects": gone_ids, "counts": uncounted})
