"""Every option, declared once. Macros, Python calls, the CLI and the reference follow from it."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

from duckrough.errors import RoughError, shown

MAX_ATTRIBUTES = 20_000
USUAL_DELTA = 0.15
MISSING_MARKERS = ("", "?", "na", "n/a", "nan", "null")
DECISION_NAMES = ("decision", "class", "label", "target")

COUNT_MEASURES = ("entropy", "correlation", "dependency")
SEARCH_MEASURES = (*COUNT_MEASURES, "error", "fuzzy")
MEASURES = (*SEARCH_MEASURES, "information")


@dataclass(frozen=True)
class Kind:
    """What an option accepts. `convert` gives the normal form of a value, or None to refuse it."""

    expected: str
    convert: Callable[[Any], Any]
    item: Callable[[str], Any]  # Reads one word of the command line.
    is_list: bool = False


def _number(expected: str, accepts: Callable[[float], bool], item: type = float) -> Kind:
    def convert(value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, Real | Decimal):
            return None
        if not math.isfinite(value) or (item is int and value % 1):
            return None
        return item(value) if accepts(float(value)) else None

    return Kind(expected, convert, item)


def _whole(least: int) -> Kind:
    return _number(f"a whole number from {least} up", lambda value: least <= value < 2**62, int)


def _list_of(kind: Kind, expected: str) -> Kind:
    def convert(value: Any) -> Any:
        given = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        items = tuple(kind.convert(item) for item in given)
        return None if None in items else items

    return Kind(expected, convert, kind.item, is_list=True)


def choice(*words: str) -> Kind:
    def convert(value: Any) -> Any:
        return value.lower() if isinstance(value, str) and value.lower() in words else None

    return Kind("one of " + ", ".join(f"'{word}'" for word in words), convert, str)


def _marker(value: Any) -> str | None:
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", str(value))
    return value if isinstance(value, str) else None


_NAME = Kind("a column name in single quotes", lambda v: v if isinstance(v, str) else None, str)
_NAMES = _list_of(_NAME, "a list of column names, such as ['a', 'b']")
_CLASS = Kind(
    "a class, such as 'Yes'",
    lambda v: str(v).lower() if isinstance(v, Real | Decimal) else _NAME.convert(v),
    str,
)
_MARKERS = _list_of(
    replace(_CLASS, convert=_marker), "a list of texts or numbers, such as ['?', '-999']"
)
_FLAG = Kind("true or false", lambda v: v if isinstance(v, bool) else None, bool)
_RADIUS = _number("a finite number from 0 up", lambda value: value >= 0)
_SOURCE = replace(_NAME, expected="the name of a table, view or file in single quotes")
_MODEL = replace(_NAME, expected="a model's name in single quotes")
_DIALECT = replace(_NAME, expected="a dialect's name in single quotes")


def _map_of(kind: Kind, value: Any) -> dict[str, Any] | None:
    try:
        found = {name: kind.convert(item) for name, item in dict(value).items()}
    except (TypeError, ValueError):
        return None
    is_valid = all(isinstance(name, str) and item is not None for name, item in found.items())
    return found if is_valid else None


def name_and_number(text: str) -> tuple[str, float]:
    """One cost or radius on the command line, as in lab=50."""
    name, _, number = text.rpartition("=")
    return name, float(number)


_COSTS = Kind(
    "a map from column names to finite numbers from 0 up, such as MAP {'lab': 50}",
    partial(_map_of, _RADIUS),
    name_and_number,
    is_list=True,
)
_POSITIVE = _number("a finite number over 0", lambda value: value > 0)
_RADII = replace(
    _COSTS,
    expected="a map from column names to finite numbers over 0, such as MAP {'temp': 0.5}",
    convert=partial(_map_of, _POSITIVE),
)


def _bundles(value: Any) -> str | dict[str, tuple[str, ...]] | None:
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]  # From the command line.
    return value if isinstance(value, str) else _map_of(_NAMES, value)


def pattern_or_bundle(text: str) -> str | tuple[str, list[str]]:
    """On the command line, a pattern or one bundle, as in motor=amps,volts."""
    name, has_sign, columns = text.partition("=")
    return (name, columns.split(",")) if has_sign and not set("^(") & set(name) else text


_BUNDLES = Kind(
    "a pattern such as '^([^_]+)_', or a map such as MAP {'motor': ['amps', 'volts']}",
    _bundles,
    pattern_or_bundle,
    is_list=True,
)


def _option(default: Any, kind: Kind, help: str) -> Any:
    return field(default=default, metadata={"kind": kind, "help": help})


@dataclass(frozen=True)
class Options:
    """Checked option values. Build them with `parse_options`."""

    decision: str | None = _option(None, _NAME, "The column to explain. Guessed when not given.")
    attributes: tuple[str, ...] | None = _option(None, _NAMES, "Use only these columns.")
    exclude: tuple[str, ...] = _option((), _NAMES, "Leave these columns out.")
    categorical: tuple[str, ...] = _option((), _NAMES, "Compare these columns by equality.")
    scale: str = _option(
        "minmax", choice("minmax", "rank", "none"), "How numeric attributes are scaled."
    )
    bins: int | None = _option(None, _whole(2), "Cut scaled values into this many categories.")
    missing: str = _option(
        "value",
        choice("value", "match", "drop"),
        "A missing value is a value of its own, matches anything, or drops its row.",
    )
    max_objects: int = _option(5_000_000, _whole(1), "Refuse to read more rows than this.")
    key: str | None = _option(None, _NAME, "A column that names each object in the result.")
    delta: float | None = _option(None, _RADIUS, "The radius of a neighbourhood.")
    deltas: tuple[float, ...] = _option(
        (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5),
        _list_of(_RADIUS, "a list of finite numbers from 0 up"),
        "The radii to try.",
    )
    metric: str = _option(
        "euclidean", choice("euclidean", "manhattan", "chebyshev"), "The norm of the gaps."
    )
    measure: str = _option("entropy", choice(*MEASURES), "What scores a set of attributes.")
    beta: float = _option(
        1.0,
        _number("a number over 0.5 and at most 1", lambda value: 0.5 < value <= 1),
        "The share of its neighbours that a positive object has in its own class.",
    )
    tolerance: float = _option(
        0.0,
        _number("a number from 0 to 1", lambda value: 0 <= value <= 1),
        "The share of the full score's lead over no attributes that may be given up.",
    )
    max_attributes: int | None = _option(None, _whole(1), "Stop after this many attributes.")
    keep: tuple[str, ...] = _option((), _NAMES, "Start from these attributes, and never drop them.")
    prune: bool = _option(True, _FLAG, "Drop chosen attributes that later ones made needless.")
    sample: int | None = _option(None, _whole(2), "Search on samples of this many objects.")
    patience: int = _option(3, _whole(1), "How many samples in a row must meet the goal.")
    seed: int = _option(0, _whole(0), "The seed of the samples.")
    conflicts: bool = _option(False, _FLAG, "List only pairs in different classes.")
    max_pairs: int = _option(50_000_000, _whole(1), "Refuse to list more pairs than this.")
    mode: str = _option(
        "immediate",
        choice("immediate", "deferred"),
        "Refresh by trigger in each write, or only on rough_refresh.",
    )
    decision_kind: str | None = _option(
        None, choice("class", "number"), "What the decision is. Guessed when not given."
    )
    method: str = _option(
        "reduct", choice("reduct", "select"), "Track a reduct, or the attributes that predict."
    )
    baseline: str | None = _option(None, _SOURCE, "The earlier rows to compare with.")
    new: str | None = _option(None, _SOURCE, "The rows to predict. Without it, the source's own.")
    balanced: bool = _option(False, _FLAG, "Weigh the classes alike, however rare one is.")
    max_rules: int | None = _option(None, _whole(1), "Give at most this many rules.")
    certain: bool = _option(False, _FLAG, "Give only rules that have no exception.")
    coverage: float = _option(
        0.9,
        _number("a number over 0 and under 1", lambda value: 0 < value < 1),
        "How often the possible classes, or the interval, are to hold the truth.",
    )
    time: str | None = _option(None, _NAME, "Rows near in this column are alike.")
    groups: str | None = _option(None, _NAME, "Rows with one value in this column are alike.")
    independent: bool = _option(False, _FLAG, "Each row stands alone, whatever the data shows.")
    folds: int = _option(5, _whole(2), "The number of parts in cross-validation.")
    costs: Mapping[str, float] | None = _option(
        None, _COSTS, "What attributes cost. Others cost 1."
    )
    max_reducts: int = _option(1000, _whole(1), "List at most this many reducts.")
    max_seconds: float = _option(60.0, _POSITIVE, "After this long, give the best answer so far.")
    name: str | None = _option(None, _MODEL, "The name to store the model under.")
    model: str | None = _option(None, _MODEL, "The name of a stored model.")
    dialect: str = _option(
        "duckdb",
        _DIALECT,
        "Whose SQL to write: duckdb, sqlite, postgres, mysql, or another, untested.",
    )
    probability_of: str | None = _option(None, _CLASS, "Give this class's probability.")
    of: str | None = _option(None, _CLASS, "The class whose share is the metric. Else the rarest.")
    max_length: int = _option(3, _whole(1), "A segment has at most this many comparisons.")
    max_segments: int = _option(10, _whole(1), "List at most this many segments.")
    direction: str = _option(
        "both", choice("both", "high", "low"), "List segments that raise the metric, or lower it."
    )
    form: str | None = _option(
        None, choice("points", "rules", "neighbors"), "Which model is meant, if not the usual one."
    )
    weight: str | None = _option(None, _NAME, "A column that says how many rows each stands for.")
    max_reasons: int = _option(3, _whole(1), "Give at most this many reasons for a row.")
    missing_values: tuple[str, ...] | None = _option(
        None, _MARKERS, "What stands for a missing value, besides a blank. Guessed when not given."
    )
    bundles: str | Mapping[str, tuple[str, ...]] | None = _option(
        None, _BUNDLES, "Columns that are bought together: a map of lists, or a pattern's group."
    )
    spare: bool = _option(False, _FLAG, "Judge a set by what is left when one bundle fails.")
    radii: Mapping[str, float] | None = _option(
        None, _RADII, "For some attributes, the gap in their own unit that equals `delta`."
    )
    max_keys: int = _option(10, _whole(1), "List at most this many keys.")
    decisions: tuple[str, ...] = ()  # No option of its own: all that `decision` lists.

    @property
    def radius(self) -> float:
        """`delta`, for the functions that do not choose one when none is given."""
        return USUAL_DELTA if self.delta is None else self.delta


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    kind: Kind
    help: str


OPTIONS = {
    item.name: Option(item.name, item.default, item.metadata["kind"], item.metadata["help"])
    for item in fields(Options)
    if item.metadata
}
OPTIONS["delta"] = replace(OPTIONS["delta"], default=USUAL_DELTA)
DECISIONS = Option(
    "decision",
    None,
    Kind("a column name, or a list of some", lambda v: _NAMES.convert(v) or None, str, True),
    "The columns to explain. One is guessed when not given.",
)


def parse_options(given: Mapping[str, Any], accepted: Mapping[str, Option] = OPTIONS) -> Options:
    """Check the values given for the accepted options. None stands for the default."""
    values = {name: option.default for name, option in accepted.items()}
    for name, value in given.items():
        if name not in accepted:
            raise RoughError(f"unknown option {shown(name)}; use one of {', '.join(accepted)}")
        if value is None:
            continue
        kind = accepted[name].kind
        values[name] = kind.convert(value)
        if values[name] is None:
            written = value if isinstance(value, Decimal) else shown(value)
            raise RoughError(f"{name} must be {kind.expected}, not {written}")
    if isinstance(listed := values.get("decision"), tuple):
        values |= {"decision": listed[0], "decisions": listed}
    options = Options(**{name: value for name, value in values.items() if value is not None})
    if options.bins is not None and options.scale == "none":
        raise RoughError("bins needs scaled values; use scale := 'minmax' or 'rank', or drop bins")
    if options.radii and options.bins is not None:
        raise RoughError("radii is for gaps, but bins makes categories; drop one of them")
    if options.radii and 0 in (options.radius, *options.deltas):
        raise RoughError("radii scales a gap to delta, which is 0; raise delta, or drop radii")
    if options.independent and (options.time, options.groups) != (None, None):
        raise RoughError(
            "independent says that no rows are alike, but time or groups says which are; "
            "drop one of them"
        )
    kept = len({name.lower() for name in options.keep})
    if options.max_attributes is not None and kept > options.max_attributes:
        raise RoughError(
            f"keep names {kept} columns, but max_attributes is {options.max_attributes}; "
            "raise max_attributes or keep fewer"
        )
    return options
