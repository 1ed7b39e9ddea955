"""The two sources of `rough_drift`, read alike: with one decision, and the same names and words."""

from dataclasses import replace

from duckrough.drift.window import FEWEST_OBJECTS, Shortage, Window
from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.predict.reading import decision_kind
from duckrough.runtime.workers import Workers
from duckrough.table.decision import MAX_CLASSES, find_decision
from duckrough.table.new_rows import in_words_of
from duckrough.table.source import Source

SIDES = ("the baseline", "the source")


def read_sides(
    baseline: Source, source: Source, options: Options, workers: Workers
) -> tuple[Window, Window]:
    """The source keeps the baseline's roles, as a tracked one keeps its first."""
    for rows, side in zip((baseline, source), SIDES, strict=True):
        if rows.size < (1 if options.weight else FEWEST_OBJECTS):
            raise Shortage.of(side, rows.size)
    baseline = _spelled_like(source, baseline)
    decision = _shared_decision(baseline, source, options)
    baseline = _with_words_of(source, baseline, [decision, *options.categorical])
    kind = _shared_kind(baseline, source, decision, options, workers)
    options = replace(options, decision=decision, decision_kind=kind)
    before = Window.of(baseline, _for_side(baseline, source, options), workers, {}, SIDES[0])
    after = Window.of(source, _for_side(source, baseline, options), workers, before.roles, SIDES[1])
    _refuse_lacking(
        [name for name in dict.fromkeys(after.fit.names) if baseline.find(name) is None],
        [name for name in dict.fromkeys(before.fit.names) if source.find(name) is None],
    )
    return before, after


def _spelled_like(source: Source, baseline: Source) -> Source:
    """The baseline with the source's upper and lower case in its names."""
    names = {}
    for column in baseline.columns:
        match = source.find(column.name)
        is_mutual = match is not None and baseline.find(match.name) is column
        names[column.name] = match.name if match is not None and is_mutual else column.name
    population = baseline.population
    return Source(
        [replace(column, name=names[column.name]) for column in baseline.columns],
        population and replace(population, decision=names[population.decision]),
    )


def _with_words_of(source: Source, baseline: Source, names: list[str]) -> Source:
    """A file's Yes is a table's true, and the code 2.0 is 2. The decision is named first."""
    coded = list(map(source.find, names))
    columns = []
    for column in baseline.columns:
        own = source.find(column.name)
        is_coded = any(own is other for other in coded)
        if own is not None and (is_coded or own.kind in ("text", "category")):
            words = own.categories.words
            if len(words) <= (MAX_CLASSES if is_coded else 2):
                column = in_words_of(own.sql_type, words, column, is_class=own is coded[0])
        columns.append(column)
    return replace(baseline, columns=columns)


def _shared_decision(baseline: Source, source: Source, options: Options) -> str:
    """The source's, so that the order of the baseline's columns has no say."""
    given = options.decision
    if given is not None and baseline.find(given) and not source.find(given):
        raise _no_decision("the source", given)
    name = find_decision(source, options)[0].name
    if baseline.find(name) is None:
        raise _no_decision("the baseline", name)
    if baseline.population is not None and baseline.population.decision != name:
        raise RoughError(
            f"the decision seems to be {shown(name)} in the source, but "
            f"{shown(baseline.population.decision)} in the baseline; name it in decision :="
        )
    return name


def _no_decision(side: str, name: str) -> RoughError:
    return RoughError(
        f"{side} lacks the decision, {shown(name)}; name a column that both have in decision :=, "
        "or rename one in a view"
    )


def _shared_kind(
    baseline: Source, source: Source, decision: str, options: Options, workers: Workers
) -> str | None:
    """A number, if it looks like one on either side and can be one on both."""
    if options.decision_kind is not None:
        return options.decision_kind
    if not all(side.column(decision, "decision").holds_numbers for side in (baseline, source)):
        return "class"
    if decision_kind(source, _for_side(source, baseline, options), workers) == "number":
        return "number"
    options = _for_side(baseline, source, replace(options, decision=decision))
    return decision_kind(baseline, options, workers)


def _for_side(own: Source, other: Source, options: Options) -> Options:
    """Options may name columns that only the other side has."""

    def known(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if own.find(name) or not other.find(name))

    return replace(
        options,
        attributes=options.attributes and known(options.attributes),
        exclude=known(options.exclude),
        categorical=known(options.categorical),
    )


def _refuse_lacking(*lacking: list[str]) -> None:
    parts = [
        f"{side} lacks {', '.join(map(shown, names))}"
        for side, names in zip(SIDES, lacking, strict=True)
        if names
    ]
    if parts:
        raise RoughError(
            f"{', and '.join(parts)}; rename columns in a view so that they match, "
            "or leave them out with exclude :="
        )
