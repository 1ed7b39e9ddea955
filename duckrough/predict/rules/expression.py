"""A model's rules as one SQL expression."""

from collections.abc import Sequence
from typing import Protocol

from duckrough.conditions.phrase import Phrase
from duckrough.conditions.rule import Comparison
from duckrough.conditions.values import text_sql
from duckrough.errors import RoughError, listed, shown
from duckrough.predict.rules.model import RuleModel
from duckrough.predict.rules.scorecard import TOP, Scorecard

_INDENT = "    "


class _Dialect(Protocol):
    heading: str

    def text(self, word: str) -> str: ...
    def formula(self, template: str, inner: str) -> str: ...
    def condition(self, phrase: Phrase) -> str: ...


class _DuckDB:
    heading = ""

    def text(self, word: str) -> str:
        return text_sql(word)

    def formula(self, template: str, inner: str) -> str:
        return template.replace(":x", inner)

    def condition(self, phrase: Phrase) -> str:
        return phrase.duckdb


def _dialect(name: str) -> _Dialect:
    if name == "duckdb":
        return _DuckDB()
    from duckrough.conditions.phrase_dialects import Dialect  # sqlglot is slow to import.

    return Dialect(name)


def class_position(wanted: object, classes: Sequence[object]) -> int:
    if wanted not in classes:
        some = listed([*map(shown, classes)], 10)
        raise RoughError(f"probability_of names {shown(wanted)}, but the classes are {some}")
    return classes.index(wanted)


class Expression:
    def __init__(self, model: RuleModel, dialect: str) -> None:
        self._model, self._dialect = model, _dialect(dialect.lower())

    def answer(self, classes: Sequence[object] = ()) -> str:
        """The estimate of a number, or the class. `classes` are values to give for the words."""
        model, dialect = self._model, self._dialect
        if model.rules is None:
            assert model.ends is not None
            least, most = model.ends
            template = f"LEAST(GREATEST({_worth(model.cards[0])}, {least!r}), {most!r})"
            return dialect.heading + dialect.formula(template, self._points(model.cards[0]))
        values = [
            str(value).lower() if isinstance(value, int | float) else dialect.text(str(value))
            for value in classes or model.rules.classes
        ]
        return dialect.heading + self._case([values[rule.label] for rule in model.rules.rules])

    def probability(self, label: int) -> str:
        rules, cards, dialect = self._model.rules, self._model.cards, self._dialect
        assert rules is not None
        if not cards:
            shares = self._case(list(map(repr, rules.shares[:, label].tolist())))
            return dialect.heading + dialect.formula("CAST(:x AS DOUBLE)", shares)
        sign = "" if len(cards) == 1 and label == 0 else "-"
        rates = [
            dialect.formula(f"1 / (1 + EXP({sign}{_worth(card)}))", self._points(card))
            for card in cards
        ]
        if len(cards) == 1:
            return dialect.heading + rates[0]
        return f"{dialect.heading}{rates[label]} / ({' + '.join(rates)})"

    def _case(self, values: Sequence[str]) -> str:
        assert self._model.rules is not None
        lines = [
            f"{_INDENT}WHEN {' AND '.join(map(self._condition, rule.condition))} THEN {value}"
            for rule, value in zip(self._model.rules.rules, values[:-1], strict=False)
        ]
        if not lines:
            return values[-1]
        return "\n".join(["CASE", *lines, f"{_INDENT}ELSE {values[-1]}", "END"])

    def _condition(self, comparison: Comparison) -> str:
        return self._dialect.condition(self._model.phrases[comparison])

    def _points(self, card: Scorecard) -> str:
        def added(parent: int, side: bool, depth: int) -> str:
            return "".join(
                f"\n{_INDENT * depth}+ CASE WHEN {self._condition(step.comparison)} "
                + branch(f"THEN {card.points[own]}", added(own, True, depth + 1), depth)
                + branch("ELSE 0", added(own, False, depth + 1), depth)
                + "END"
                for own, step in enumerate(card.steps)
                if (step.parent, step.side) == (parent, side)
            )

        def branch(start: str, inner: str, depth: int) -> str:
            return f"{start}{inner}\n{_INDENT * depth}  " if inner else f"{start} "

        # A base near the end of 32 bits must not make the sum overflow.
        base = f"{card.base}{'.0' * (abs(card.base) > 10**9)}"
        return f"\n{_INDENT}{base}{added(TOP, True, 1)}\n"


def _worth(card: Scorecard) -> str:
    """DuckDB's SQL for what the points `:x` are worth."""
    size = abs(card.power)
    factor = str(10**size) if size < 10 else f"1e{size}"
    return f"CAST(:x AS DOUBLE) {'*' if card.power > 0 else '/'} {factor}"
