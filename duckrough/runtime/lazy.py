"""What is worked out, or imported, only when it is first used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy_property(Generic[Value]):
    """A cached property without a lock.

    In Python 3.11 `functools.cached_property` has one lock for all instances, so concurrent
    queries would wait for each other, and could deadlock.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


class _ArrowCompute:
    """Stands for `pyarrow.compute`, whose import would add a tenth to the time to connect."""

    def __getattr__(self, name: str) -> Any:
        found = self.__dict__[name] = getattr(import_module("pyarrow.compute"), name)
        return found


pc = _ArrowCompute()
