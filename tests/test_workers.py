from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401  It loads BLAS.
import pytest

from duckrough.runtime.workers import Workers, _blas


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_work_in_any_thread_holds_blas_to_one_and_restores_it():
    """Connecting works in the main thread, and each query in another."""
    blas = _blas._controller
    if not blas.lib_controllers:
        pytest.skip("threadpoolctl does not know this BLAS")

    def threads():
        return {library.num_threads for library in blas.lib_controllers}

    def work():
        with Workers():
            return threads()

    limit = in_a_thread(lambda: blas.limit(limits=2))
    try:
        assert [work(), in_a_thread(work), work()] == [{1}] * 3
        assert threads() == {2}
    finally:
        in_a_thread(limit.restore_original_limits)
