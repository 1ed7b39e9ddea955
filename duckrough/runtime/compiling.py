"""How kernels are compiled: on first use, without the GIL, and cached on disk.

numba takes longer to import than all the rest, so it is loaded by the first call of a kernel.
"""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

from duckrough.errors import RoughError
from duckrough.runtime.clock import watch_compiling
from duckrough.runtime.target import CHECKED

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counts, threads that share an array do not fight over its counter.
# The price is that a kernel cannot allocate: its caller passes the buffers.
_FLAGS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "boundscheck": CHECKED,
}

_ROOT = Path(__file__).parents[2]


@cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.exists() else ""


@cache
def _imports(module: str) -> list[tuple[str, str]]:
    return re.findall(r"from (duckrough[\w.]*) import \(?\s*(\w+)", _source(module))


def imported_modules(module: str) -> list[str]:
    """A module, and all of ours that it imports, directly or not."""
    found = [module]
    for name in found:
        for parent, first in _imports(name):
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


class _Deferred:
    """Stands for what `build` makes with numba, until Python calls it or a kernel refers to it."""

    def __init__(self, build: Callable[[Any, Any], Any]) -> None:
        self._build = build
        self._built: Any = None

    def _get(self) -> Any:
        # No lock, which could deadlock with numba's own. To build twice does no harm.
        if self._built is None:
            from duckrough.runtime import intrinsics  # noqa: I001  Threads wait here for numba.
            import numba.extending

            if numba.config.DISABLE_JIT:
                raise RoughError(
                    "duckrough's kernels only run compiled; unset NUMBA_DISABLE_JIT and start again"
                )
            self._built = self._build(numba, intrinsics)
        return self._built

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._get()(*arguments, **named)

    @property
    def _numba_type_(self) -> Any:
        """numba asks any object that it does not know for this."""
        built = self._get()
        from numba.core.registry import cpu_target

        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(built)


def _loading_quickly(dispatcher: Any) -> Any:
    """Before it loads a cached kernel, numba sets up all of its compiler, and imports SciPy's BLAS.

    Machine code needs only its runtime. The compiler sets itself up if it has to run.
    """
    from numba.core.runtime import rtsys

    stored: Any = getattr(dispatcher, "_cache", None)

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return stored._load_overload(signature, context)

    if hasattr(stored, "_load_overload"):
        stored.load_overload = load
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""

    def build(numba: Any, _: Any) -> Any:
        watch_compiling()
        suffix = f"_{_digest(function.__module__):08x}" + "_checked" * CHECKED
        function.__qualname__ = function.__name__ + suffix
        try:
            return _loading_quickly(numba.njit(cache=True, **_FLAGS)(function))
        except RuntimeError:  # No cache folder is writable.
            return numba.njit(**_FLAGS)(function)

    return cast(Function, update_wrapper(_Deferred(build), function))


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""

    def build(numba: Any, _: Any) -> Any:
        from duckrough.runtime.inlining import InlinedCompiler, for_any_constant

        flags = {"forceinline": True, "no_cpython_wrapper": True, **_FLAGS}
        return for_any_constant(numba.njit(pipeline_class=InlinedCompiler, **flags)(function))

    return cast(Function, update_wrapper(_Deferred(build), function))


def primitive(name: str) -> Callable[..., Any]:
    """The function of that name in `intrinsics.py`, for kernels to call."""
    return _Deferred(lambda numba, intrinsics: numba.extending.intrinsic(getattr(intrinsics, name)))
