"""The columns that are bought together, and their costs."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from duckrough.errors import RoughError, listed, shown
from duckrough.options import Options
from duckrough.table.source import Source

Choice: TypeAlias = frozenset[int]  # Bundles, by their places in `Bundles.names`.


def bundles_of_columns(
    source: Source, options: Options, decisions: Collection[str]
) -> dict[str, str]:
    """The bundle of each column but the decisions."""
    columns = [name for name in source.types if name not in decisions]
    if not isinstance(options.bundles, str):
        return _listed(source, columns, options.bundles or {})
    try:
        pattern = re.compile(options.bundles)
    except re.error as error:
        raise RoughError(
            f"bundles is no regular expression ({error}); correct it, or give a MAP"
        ) from error
    if not pattern.groups:
        raise RoughError(
            f"the pattern {shown(options.bundles)} in bundles has no group; "
            "put the part that names the bundle in parentheses, as in '^([^_]+)_'"
        )
    found = {name: match[1] for name in columns if (match := pattern.search(name)) and match[1]}
    if not found:
        raise RoughError(
            f"the pattern {shown(options.bundles)} in bundles matches no column; "
            f"write it for names such as {listed(list(map(shown, columns)), 3)}"
        )
    return {name: found.get(name, name) for name in columns}


def _listed(
    source: Source, columns: Sequence[str], given: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    found: dict[str, str] = {}
    for bundle, members in given.items():
        if not members:
            raise RoughError(f"the bundle {shown(bundle)} names no column; list some, or drop it")
        for name in source.names(members, "bundles"):
            if name not in columns:
                raise RoughError(
                    f"the bundle {shown(bundle)} names {shown(name)}, which is a decision; "
                    "take it out, or name another column in decision :="
                )
            if found.setdefault(name, bundle) != bundle:
                raise RoughError(
                    f"the column {shown(name)} is in the bundles {shown(found[name])} and "
                    f"{shown(bundle)}; leave it in one of them"
                )
    for name in columns:
        if name in given and name not in found:
            raise RoughError(
                f"the bundle {shown(name)} has the name of a column that it does not list; "
                "add that column to it, or give it another name"
            )
    return {name: found.get(name, name) for name in columns}


def named_bundle(given: str, option: str, by_column: Mapping[str, str]) -> str:
    """As with columns, the case matters only where it tells two names apart."""
    names = list(dict.fromkeys(by_column.values()))
    spelled = {name.lower(): name for name in names} | {name: name for name in names}
    if (found := spelled.get(given, spelled.get(given.lower()))) is not None:
        return found
    owners = [bundle for name, bundle in by_column.items() if name.lower() == given.lower()]
    remedy = f"name its bundle, {shown(owners[0])}" if owners else "name one such as "
    raise RoughError(
        f"{option} names {shown(given)}, which is no bundle; "
        f"{remedy}{'' if owners else listed(list(map(shown, names)))}"
    )


class Bundles:
    """Those that have an attribute, in the order of the columns."""

    def __init__(
        self, by_column: Mapping[str, str], attributes: Sequence[str], options: Options
    ) -> None:
        used, costs = set(attributes), dict[str, float]()
        self._columns = {name: bundle for name, bundle in by_column.items() if name in used}
        self.names = list(dict.fromkeys(self._columns.values()))
        self._places = places = {name: place for place, name in enumerate(self.names)}
        self._owners = [places[by_column[name]] for name in attributes]
        for given, cost in (options.costs or {}).items():
            if costs.setdefault(name := named_bundle(given, "costs", by_column), cost) != cost:
                raise RoughError(f"costs names the bundle {shown(name)} twice; give it one cost")
        self._costs = [costs.get(name, 1.0) for name in self.names]
        if not math.isfinite(sum(self._costs)):
            raise RoughError("the costs are too large to add up; give them in a larger unit")
        kept = [named_bundle(given, "keep", by_column) for given in options.keep]
        if idle := [name for name in kept if name not in places]:
            raise RoughError(
                f"keep names {shown(idle[0])}, which has no attribute; "
                "take it out of keep, or see in rough_columns why its columns are left out"
            )
        self.kept: Choice = frozenset(places[name] for name in kept)
        self.every: Choice = frozenset(range(len(self.names)))
        self._most = options.max_attributes
        if not self.allows(self.kept):
            raise RoughError(
                f"the bundles in keep have {len(self.columns(self.kept))} attributes, but "
                f"max_attributes is {self._most}; raise max_attributes or keep fewer"
            )

    def owners(self, attributes: Iterable[int]) -> Choice:
        return frozenset(self._owners[attribute] for attribute in attributes)

    def columns(self, chosen: Choice) -> list[str]:
        return [name for name, bundle in self._columns.items() if self._places[bundle] in chosen]

    def allows(self, chosen: Choice) -> bool:
        return self._most is None or len(self.columns(chosen)) <= self._most

    def cost(self, chosen: Choice) -> float:
        """Rounded, so that 0.1 + 0.2 ties with 0.3."""
        return float(f"{math.fsum(self._costs[bundle] for bundle in chosen):.13g}")
