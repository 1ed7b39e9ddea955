"""What a tracked selection remembers from one review to the next."""

import io
import json
from dataclasses import asdict, dataclass, field

import numpy as np

from duckrough.errors import RoughError
from duckrough.search.drift.arrivals import Arrivals
from duckrough.search.drift.snapshot import Snapshot

_FORMAT = 1


@dataclass(frozen=True)
class Unrest:
    """A change that was told, and may still be passing through the source. Numbers are reviews."""

    told: int  # Its first alert. The source has settled when the objects of then have left,
    earliest_end: int  # but not before this.
    onset: int  # The first to see objects from after the change, or 0 if that is not known.
    newcomers: list[str] = field(default_factory=list)  # Attributes that it has added.


@dataclass(frozen=True)
class Watch:
    """As bytes it is one line of JSON, then five arrays in NumPy's .npy format.

    The JSON has `format` (1), the plain fields below, `unrest` (an object or null) and `names`, the
    attributes of the reference. The arrays are the reference's `categorical`, `values` and
    `decisions`, and the arrivals' `fingerprints` and `reviews`. Until the first answer, `names` is
    null and there are no arrays.
    """

    decision: str
    decision_kind: str | None  # Open until the first answer.
    attributes: list[str]
    scores: list[float]  # At the last review: of no attribute, of the first, and so on.
    delta: float
    objects: int  # Of the whole source, at the last review.
    reviews: int = 0  # Those that found other objects than the one before.
    digest: str = ""  # Of the objects at the last review.
    reference_objects: int = 0  # Of the whole source, when the reference was drawn.
    reference_score: float = 0.0  # Of the answer, at that time.
    unrest: Unrest | None = None
    # A sample of the objects at the last change, or when it had settled. None before an answer.
    reference: Snapshot | None = field(default=None, repr=False, compare=False)
    arrivals: Arrivals | None = field(default=None, repr=False, compare=False)

    def to_bytes(self) -> bytes:
        reference, arrivals = self.reference, self.arrivals
        header = {name: getattr(self, name) for name in _PLAIN_FIELDS} | {
            "format": _FORMAT,
            "unrest": self.unrest and asdict(self.unrest),
            "names": reference and reference.names,
        }
        stream = io.BytesIO()
        stream.write(json.dumps(header).encode() + b"\n")
        if reference is not None and arrivals is not None:
            for array in (reference.categorical, reference.values, reference.decisions):
                np.save(stream, array, allow_pickle=False)
            for array in (arrivals.fingerprints, arrivals.reviews):
                np.save(stream, array, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Watch":
        stream = io.BytesIO(data)
        try:
            header = json.loads(stream.readline())
            if header["format"] != _FORMAT:
                raise ValueError
            reference = arrivals = None
            if header["names"] is not None:
                categorical, values, decisions, prints, reviews = (
                    np.load(stream, allow_pickle=False) for _ in range(5)
                )
                is_classes = header["decision_kind"] == "class"
                reference = Snapshot(header["names"], categorical, values, decisions, is_classes)
                arrivals = Arrivals(prints, reviews)
            return cls(
                **{name: header[name] for name in _PLAIN_FIELDS},
                unrest=header["unrest"] and Unrest(**header["unrest"]),
                reference=reference,
                arrivals=arrivals,
            )
        except (ValueError, KeyError, TypeError, EOFError) as error:
            raise RoughError(
                "the stored selection is damaged, or from a newer duckrough; "
                "upgrade duckrough, or call rough_rebuild"
            ) from error


_PLAIN_FIELDS = (
    *("decision", "decision_kind", "attributes", "scores", "delta"),
    *("objects", "reviews", "digest", "reference_objects", "reference_score"),
)
