"""A points model, or a list of rules, as one SQL expression."""

from collections.abc import Callable, Sequence

import numpy as np

from duckrough.errors import RoughError
from duckrough.predict.points.conditions import Conditions
from duckrough.predict.points.model import LARGEST_EXPONENT, Points
from duckrough.runtime.arrays import Array

_INDENT = "    "
_LONGEST_SUM = 50  # Databases bound the depth of an expression, so longer sums are in brackets.
_MOST_CASES = 100_000  # Beyond, the text has megabytes, and databases take minutes to plan it.


class Expression:
    def __init__(self, model: Points, conditions: Conditions) -> None:
        self._model, self._conditions, self._dialect = model, conditions, conditions.dialect
        self._pieces = [list(map(conditions.of_piece, term.pieces[:-1])) for term in model.terms]

    def answer(self, classes: Sequence[object]) -> str:
        """The estimate of a number, or the likeliest class, which is given as one of `classes`."""
        return self._estimate() if self._model.ends else self._likeliest(classes)

    def _estimate(self) -> str:
        model, dialect = self._model, self._dialect
        assert model.ends is not None
        total = self._total(np.ones(1))
        total = self._exponential(total) if model.link == "log" else total
        least, most = map(dialect.literal, model.ends)
        return dialect.finished(dialect.formula(f"LEAST(GREATEST(:x, {least}), {most})", total))

    def _likeliest(self, classes: Sequence[object]) -> str:
        """A tie goes to the first."""
        dialect, width = self._dialect, len(self._model.base)
        words = [
            str(value).lower() if isinstance(value, int | float) else dialect.text(str(value))
            for value in classes
        ]
        if self._is_one_table:
            return dialect.finished(self._by_piece(lambda chances: words[chances.argmax()]))
        if width == 1:
            total = self._total(np.ones(1))
            return dialect.finished(f"CASE WHEN {total} > 0 THEN {words[1]} ELSE {words[0]} END")
        self._refuse_long(2 * width)
        totals = [self._total(own) for own in np.eye(width)]
        cases = "".join(
            f"WHEN {own} THEN {word}\n" for own, word in zip(totals[:-1], words, strict=False)
        )
        greatest = dialect.greatest(totals)
        return dialect.finished(f"CASE {greatest}\n{cases}ELSE {words[-1]} END")

    def probability(self, label: int) -> str:
        model, dialect = self._model, self._dialect
        own = np.eye(len(model.base))
        if self._is_one_table:
            shares = self._by_piece(lambda chances: dialect.literal(chances[label]))
            return dialect.finished(dialect.formula("CAST(:x AS DOUBLE)", shares))
        self._refuse_long(len(own))
        if model.link == "one against rest":
            rates = [self._share([-factors]) for factors in own]
            return dialect.finished(f"{rates[label]} / ({_sum(rates)})")
        if model.link == "logit":
            return dialect.finished(self._share(-own if label else own))
        return dialect.finished(self._share(np.delete(own, label, axis=0) - own[label]))

    def _share(self, against: Sequence[Array] | Array) -> str:
        """From the log odds of each rival against the class."""
        return f"(1 / ({_sum(['1', *(self._exponential(self._total(own)) for own in against)])}))"

    def _exponential(self, total: str) -> str:
        bound = f"{LARGEST_EXPONENT:.0f}"
        return self._dialect.formula(f"EXP(LEAST(GREATEST(:x, -{bound}), {bound}))", total)

    @property
    def _is_one_table(self) -> bool:
        """Then each piece has its answer, and there is nothing to add up."""
        terms = self._model.terms
        return not terms or (len(terms) == 1 and not terms[0].slopes.any())

    def _by_piece(self, answer: Callable[[Array], str]) -> str:
        model = self._model
        if not model.terms:
            return answer(model.answers_of(model.base[None].copy())[0])
        answers = list(map(answer, model.answers_of(model.base + model.terms[0].points)))
        return _case(self._pieces[0], answers, "")

    def _total(self, factors: Array) -> str:
        """The sum of the model's totals, each times its factor."""
        model, cases = self._model, []
        for term, conditions in zip(model.terms, self._pieces, strict=True):
            points, slopes = (term.points @ factors).tolist(), (term.slopes @ factors).tolist()
            earned = list(map(_double, points))
            for piece in np.flatnonzero(slopes):
                number = self._conditions.number(term.attributes[0])
                earned[piece] += f" + {_double(slopes[piece])} * {number}"
            if any(points) or any(slopes):
                cases.append(_case(conditions, earned, _INDENT))
        base = self._dialect.formula("CAST(:x AS DOUBLE)", _double(float(model.base @ factors)))
        return f"\n{_INDENT}{_sum([base, *cases], f'{chr(10)}{_INDENT}+ ')}\n"

    def _refuse_long(self, totals: int) -> None:
        if (cases := totals * sum(map(len, self._pieces))) > _MOST_CASES:
            raise RoughError(
                f"the expression would have {cases:,} cases, as each of {len(self._model.base):,} "
                "classes has its points; use rough_apply, or form := 'rules'"
            )


def _double(number: float) -> str:
    """With an exponent, no database takes it for a decimal."""
    return repr(number) + "e0" * ("e" not in repr(number))


def _case(conditions: Sequence[str], values: Sequence[str], indent: str) -> str:
    """The pieces cover every row, so the last needs no condition."""
    if not conditions:
        return values[-1]
    lines = map("WHEN {} THEN {}".format, conditions, values)
    inner = "".join(f"\n{indent}{_INDENT}{line}" for line in (*lines, f"ELSE {values[-1]}"))
    return f"CASE{inner}\n{indent}END"


def _sum(parts: Sequence[str], plus: str = " + ") -> str:
    if len(parts) <= _LONGEST_SUM:
        return plus.join(parts)
    starts = range(0, len(parts), _LONGEST_SUM)
    return _sum([f"({plus.join(parts[start : start + _LONGEST_SUM])})" for start in starts], plus)
