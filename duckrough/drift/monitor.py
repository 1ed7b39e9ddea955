"""What a tracked selection remembers from one review to the next."""

import io
import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from duckrough.drift.reading import Roles
from duckrough.drift.reference import Reference
from duckrough.drift.regression import Gaussian
from duckrough.drift.snapshot import Key, Snapshot
from duckrough.drift.terms import Term
from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array

_FORMAT = 2


@dataclass(frozen=True)
class Monitor:
    """As bytes it is one line of JSON, and then arrays in NumPy's .npy format.

    The JSON has `format` and all fields but the arrays. Those are `fingerprints`, `arrivals`, and
    the mean and the precision of each of the reference's regressions.
    """

    decision: str
    decision_kind: str | None = None  # Open until the first answer.
    attributes: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=lambda: [0.0])  # Of no attribute, the first, ...
    objects: int = 0  # Of the whole source.
    roles: Roles = field(default_factory=dict)
    reviews: int = 0  # Those that found other objects than the one before.
    digest: int = 0  # Of the objects at the last review.
    since: int = 0  # Objects that arrived before this review may be from before the last change.
    reference: Reference | None = None  # None also after an alert, until enough objects have come.
    learned_at: int = 0  # The review that made the reference,
    learned_from: int = 0  # and the objects that it stands for.
    keys: list[Key] = field(default_factory=list)  # The attributes that the fingerprints are of.
    fingerprints: Array = field(default_factory=lambda: np.zeros(1, np.uint64))  # Sorted.
    arrivals: Array = field(default_factory=lambda: np.zeros(1, np.int32))  # The review of each.

    def arrivals_of(self, snapshot: Snapshot) -> Array:
        """[object]: the review that first saw it, which for an unknown one is the next."""
        prints = snapshot.fingerprints(self.keys)
        places = np.searchsorted(self.fingerprints, prints) % len(self.fingerprints)
        is_known = self.fingerprints[places] == prints
        return np.where(is_known, self.arrivals[places], self.reviews + 1)

    def knowing(self, snapshot: Snapshot, arrivals: Array) -> "Monitor":
        """With these objects in place of all earlier ones."""
        keys = list(snapshot.values)
        prints = snapshot.fingerprints(keys)
        order = np.argsort(prints)
        arrivals = arrivals[order].astype(np.int32)
        return replace(self, keys=keys, fingerprints=prints[order], arrivals=arrivals)

    def to_bytes(self) -> bytes:
        header = {"format": _FORMAT, **vars(self)}
        arrays = [header.pop("fingerprints"), header.pop("arrivals")]
        if self.reference is not None:
            arrays += [array for posterior in self.reference.posteriors for array in posterior]
            header["reference"] = vars(self.reference) | {
                "posteriors": len(self.reference.posteriors)
            }
        stream = io.BytesIO()
        stream.write(json.dumps(header, default=vars).encode() + b"\n")
        for array in arrays:
            np.save(stream, array, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Monitor":
        stream = io.BytesIO(data)

        def array() -> Array:
            return np.asarray(np.load(stream, allow_pickle=False))

        def term(fields: dict[str, Any]) -> Term:
            return Term(Key(*fields.pop("key")), **fields)

        try:
            header = json.loads(stream.readline())
            if header.pop("format") != _FORMAT:
                raise ValueError
            header |= {"fingerprints": array(), "arrivals": array()}
            header["keys"] = [Key(*key) for key in header["keys"]]
            if saved := header["reference"]:
                saved["terms"] = list(map(term, saved["terms"]))
                saved["target"] = saved["target"] and term(saved["target"])
                saved["posteriors"] = [
                    Gaussian(array(), array()) for _ in range(saved["posteriors"])
                ]
                header["reference"] = Reference(**saved)
            return cls(**header)
        except (ValueError, KeyError, TypeError, EOFError) as error:
            raise RoughError(
                "the stored selection is damaged, or from a newer duckrough; "
                "upgrade duckrough, or call rough_rebuild"
            ) from error
