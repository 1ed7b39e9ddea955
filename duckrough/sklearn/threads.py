"""How many threads an estimator may use."""

import os

from joblib import effective_n_jobs


def thread_count(n_jobs: int | None) -> int:
    """joblib tells each of its workers its share of the cores in OMP_NUM_THREADS."""
    threads: int = effective_n_jobs(n_jobs)
    share = os.environ.get("OMP_NUM_THREADS", "")
    if n_jobs is not None and n_jobs < 0 and share.isdecimal():
        return max(min(threads, int(share)), 1)
    return threads
