"""Runs a script in a process that knows of no database, but has our modules loaded already."""

import multiprocessing

_CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
_context = multiprocessing.get_context("forkserver" if _CAN_FORK else "spawn")
# To import these is most of what a short script takes.
_context.set_forkserver_preload(
    [
        *("duckrough.cli", "duckrough.tracking.migration", "duckrough.drift.review"),
        *("duckrough.runtime.intrinsics", "numba.core.registry", "pyarrow.compute"),
    ]
)


def exit_status(script, **variables):
    """As `subprocess` gives it: a signal that ends the process is negative."""
    process = _context.Process(target=exec, args=(script, variables))
    process.start()
    process.join()
    return process.exitcode
