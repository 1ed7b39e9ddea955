"""What a tracked selection remembers from one review to the next."""

from dataclasses import dataclass, field
from zipfile import BadZipFile

from duckrough.drift.arrivals import Arrivals
from duckrough.drift.reference import Feature, Reference
from duckrough.drift.residuals import Sums
from duckrough.drift.snapshot import FeatureKey
from duckrough.drift.window import Roles
from duckrough.errors import RoughError
from duckrough.predict.stored import codec
from duckrough.predict.stored.profile import Profile

_FORMAT = 4


@dataclass(frozen=True)
class Monitor:
    """As bytes it is a ZIP like a stored model's, with the fields that are named here."""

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
    keys: list[FeatureKey] = field(
        default_factory=list
    )  # The attributes that the hashes in `seen` are of.
    seen: Arrivals = field(default_factory=Arrivals.empty)

    def to_bytes(self) -> bytes:
        saved = {"format": _FORMAT, **vars(self)}
        if (own := self.reference) is not None:
            target, *features = (
                [key, codec.saved_part(profile), words]
                for key, profile, words in (own.target, *own.features)
            )
            parts = {"features": features, "target": target, "model": codec.saved_points(own.model)}
            saved["reference"] = vars(own) | parts
        return codec.packed(saved)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Monitor":
        try:
            saved = codec.unpacked(data)
            if saved.pop("format") != _FORMAT:
                raise ValueError
            if own := saved["reference"]:
                own["target"], *own["features"] = (
                    Feature(FeatureKey(*key), codec.loaded(Profile, profile), words)
                    for key, profile, words in (own["target"], *own["features"])
                )
                own |= {name: own[name] and Sums(*own[name]) for name in ("sums", "reported")}
                saved["reference"] = Reference(**own | {"model": codec.loaded_points(own["model"])})
            saved |= {
                "keys": [FeatureKey(*key) for key in saved["keys"]],
                "seen": Arrivals(*saved["seen"]),
            }
            return cls(**saved)
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise RoughError(
                "the stored selection is damaged, or from a newer duckrough; "
                "upgrade duckrough, or call rough_rebuild"
            ) from error
