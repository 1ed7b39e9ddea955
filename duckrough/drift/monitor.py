"""What a tracked selection remembers from one review to the next."""

from dataclasses import dataclass, field
from zipfile import BadZipFile

from duckrough.drift.arrivals import Arrivals
from duckrough.drift.reference import Feature, Reference
from duckrough.drift.residuals import Sums
from duckrough.drift.snapshot import FeatureKey
from duckrough.drift.window import Roles
from duckrough.errors import RoughError
from duckrough.predict.stored.codec import MODEL_KINDS, packed, unpacked
from duckrough.table.codec import as_data, from_data

_FORMAT = 4


@dataclass(frozen=True)
class Monitor:
    """As bytes it is a ZIP like a stored model's, with the fields that `_KINDS` names."""

    decision: str
    decision_kind: str | None = None  # Open until the first answer.
    attributes: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=lambda: [0.0])  # Of no attribute, the first, ...
    objects: int = 0  # Of the whole source.
    roles: Roles = field(default_factory=dict)
    reviews: int = 0  # Those that found other objects than the one before.
    digest: int = 0  # Of the objects at the last review.
    since: int = 0  # The review at which the last change began, while older objects remain.
    alerted_at: int = 0  # The review of its alert. Objects up to there may be from before it.
    failed: list[str] = field(default_factory=list)  # The columns reported as NULL or stuck.
    updating: int = 0  # After rows were changed by UPDATE: how many more it may yet reach.
    reference: Reference | None = None  # None if too few objects have come since a change.
    learned_at: int = 0  # The review that made the reference.
    learned_from: int = 0  # The objects that the reference stands for.
    keys: list[FeatureKey] = field(default_factory=list)  # Those that `seen` has the hashes of.
    seen: Arrivals = field(default_factory=Arrivals.empty)

    def to_bytes(self) -> bytes:
        return packed({"format": _FORMAT, "monitor": as_data(self, _KINDS)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Monitor":
        try:
            if (saved := unpacked(data))["format"] != _FORMAT:
                raise ValueError
            monitor: Monitor = from_data(saved["monitor"], _KINDS)
            return monitor
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise RoughError(
                "the stored selection is damaged, or from a newer duckrough; "
                "upgrade duckrough, or call rough_rebuild"
            ) from error


_KINDS = {
    **MODEL_KINDS,
    "monitor": (
        Monitor,
        "decision decision_kind attributes scores objects roles reviews digest since alerted_at "
        "failed updating reference learned_at learned_from keys seen",
    ),
    "reference": (
        Reference,
        "features used selected target model size noise overfit design_effect sums reported",
    ),
    "feature": (Feature, "key profile words"),
    "key": (FeatureKey, "column form"),
    "sums": (Sums, "errors variances squares pairs variance strength"),
    "arrivals": (Arrivals, "keys contents versions positions reviews"),
}
