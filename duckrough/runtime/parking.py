"""Holds values between the steps of a query.

Nothing tells a UDF that its query has failed or was interrupted, so values that nobody has asked
for in a long time are dropped.
"""

import itertools
import threading
import time
import weakref
from collections import OrderedDict
from typing import Generic, TypeVar

from duckrough.errors import RoughError

FORGOTTEN_AFTER_SECONDS = 600  # Far longer than a running query takes between two steps.

Value = TypeVar("Value")


class Parking(Generic[Value]):
    def __init__(self) -> None:
        self._values: OrderedDict[int, tuple[Value, float]] = OrderedDict()
        self._lock = threading.RLock()
        self._numbers = itertools.count(1)

    def add(self, value: Value) -> int:
        number = next(self._numbers)
        self.put(number, value)
        return number

    def put(self, number: int, value: Value) -> None:
        now = time.monotonic()
        with self._lock:
            self._values[number] = value, now
            self._values.move_to_end(number)
            while now - next(iter(self._values.values()))[1] > FORGOTTEN_AFTER_SECONDS:
                self._values.popitem(last=False)

    def claim(self, number: int, value: Value) -> bool:
        """Put a value under a number, unless that is taken."""
        with self._lock:
            is_free = number not in self._values
            if is_free:
                self.put(number, value)
        return is_free

    def get(self, number: int) -> Value:
        with self._lock:
            if number not in self._values:
                raise RoughError(
                    "the query was paused for so long that its rows were dropped; run it again"
                )
            value = self._values[number][0]
            self.put(number, value)
        return value

    def get_while(self, number: int, user: object) -> Value:
        """It is dropped with its user. Until then a lateral join may ask for it again."""
        weakref.finalize(user, self.drop, number)
        return self.get(number)

    def find(self, number: int) -> Value | None:
        with self._lock:
            return self.get(number) if number in self._values else None

    def drop(self, number: int) -> None:
        with self._lock:
            self._values.pop(number, None)
