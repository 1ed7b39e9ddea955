"""Errors in the estimators' terms: their parameters and X, not SQL's options and views."""

import re
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from duckrough.errors import RoughError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_OPTION = r"(\w+) := ?"
_TERMS = {
    r" with strptime": "",
    r" in a view": " in the data",
    r"make it NULL": "make it None",
    r"=true": "=True",
    r"=false": "=False",
    r"\bthe source\b": "the fitted X",
}


def in_python_terms(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Result]:
    @wraps(method)
    def advising(estimator: Any, /, *given: Arguments.args, **named: Arguments.kwargs) -> Result:
        try:
            return method(estimator, *given, **named)
        except RoughError as error:
            raise RoughError(_reworded(str(error), estimator.get_params())) from None

    return advising


def _reworded(message: str, parameters: Collection[str]) -> str:
    # The user's own names and values stay as they are.
    quoted = re.findall(_QUOTED, message)
    numbers = iter(range(len(quoted)))
    message = re.sub(_QUOTED, lambda _: f"\0{next(numbers)}\0", message)
    cause, mark, remedies = message.rpartition("; ")
    if mark:
        apt = (_apt(remedy, parameters) for remedy in re.split(r", (?:or )?", remedies))
        message = "; ".join(filter(None, [cause, ", or ".join(filter(None, apt))]))
    message = re.sub(r"(\w+) :=(?: (?=[\[\0]|true|false))?", r"\1=", message)
    for term, replacement in _TERMS.items():
        message = re.sub(term, replacement, message)
    return re.sub(r"\0(\d+)\0", lambda match: quoted[int(match[1])], message)


def _apt(remedy: str, parameters: Collection[str]) -> str:
    """Less the options and functions that the estimator does not have."""
    for option in set(re.findall(_OPTION, remedy)).difference(parameters):
        remedy = remedy.replace(f"{option} := or ", "")
    is_apt = set(re.findall(_OPTION, remedy)) <= set(parameters)
    return remedy if is_apt and not re.search(r"rough_|read_csv", remedy) else ""
