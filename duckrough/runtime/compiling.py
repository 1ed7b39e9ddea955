"""How kernels are compiled: on first use, without the GIL, and cached on disk."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counts, threads that share an array do not fight over its counter.
# The price is that a kernel cannot allocate: its caller passes the buffers.
_FLAGS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

_ROOT = Path(__file__).parents[2]


@cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.exists() else ""


def imported_modules(module: str) -> list[str]:
    """A module, and all of ours that it imports, directly or not."""
    found = [module]
    for name in found:
        for parent, first in re.findall(
            r"from (duckrough[\w.]*) import \(?\s*(\w+)", _source(name)
        ):
            found += [
                item
                for item in (parent, f"{parent}.{first}")
                if item not in found and _source(item)
            ]
    return found


@cache
def _digest(module: str) -> int:
    """numba notices a change to a kernel's own file, but not to the helpers that it inlines."""
    return zlib.crc32("".join(map(_source, imported_modules(module))).encode())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    function.__qualname__ += f"_{_digest(function.__module__):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_FLAGS)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(Function, numba.njit(**_FLAGS)(function))


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_FLAGS)(function))
