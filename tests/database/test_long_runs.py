"""Interrupts, progress and leaks. Time-outs here only keep a failure from hanging."""

import gc
import io
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import duckrough
from duckrough.database.bridge import jobs, progress
from duckrough.database.bridge.links import Link
from duckrough.runtime.workers import Workers
from duckrough.sql import scratch
from duckrough.tracking.exchanges import exchanges
from tests.support import attributes, call, create_sensors, refusal


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("duckrough")]


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def endless(monkeypatch):
    """While this is set, scans never finish, though they keep passing their checkpoints."""
    switch, check = threading.Event(), Workers.check

    def linger(workers, done=0.0):
        check(workers, done)
        while (
            switch.is_set()
            and threading.current_thread().name.startswith("duckrough")
            and workers.stage
        ):
            switch.reached = True
            time.sleep(0.01)
            check(workers, done)

    switch.reached = False
    monkeypatch.setattr(Workers, "check", linger)
    yield switch
    switch.clear()


@pytest.mark.parametrize(
    "statement",
    ["FROM rough_reduct('t')", "INSERT INTO t FROM t LIMIT 9", "CALL rough_rebuild('t')"],
)
def test_interrupt_stops_the_work_and_changes_nothing(fresh, endless, statement):
    create_sensors(fresh)
    duckrough.track(fresh, "t")
    before = call(fresh, "objects"), call(fresh, "history")
    endless.set()
    interrupter = threading.Thread(
        target=lambda: (wait_until(lambda: endless.reached), fresh.interrupt())
    )
    interrupter.start()
    with pytest.raises(duckdb.InterruptException):
        fresh.execute(statement).fetchall()
    interrupter.join()
    wait_until(lambda: not our_threads())
    endless.clear()
    assert fresh.sql("SELECT count(*) FROM t").fetchall() == [(300,)]
    assert (call(fresh, "objects"), call(fresh, "history")) == before


def test_a_job_whose_query_was_only_held_up_starts_again():
    starts = []

    def work(checkpoint):
        starts.append(1)
        while len(starts) == 1:
            checkpoint("", 0)
            time.sleep(0.01)
        return ["answer"]

    number = jobs.submit(jobs.Job(work, None), readers=1)
    assert not jobs.poll(number)
    wait_until(lambda: not our_threads())
    wait_until(lambda: jobs.poll(number))
    assert jobs.take_outcome(number, 0) == "answer"


def test_a_job_that_fails_outside_its_answers_ends_with_an_error():
    number = jobs.submit(jobs.Job(lambda checkpoint: 1 / 0, None), readers=1)
    wait_until(lambda: jobs.poll(number))
    assert "division by zero" in str(jobs.take_outcome(number, 0))


def test_only_the_latest_stopped_jobs_keep_their_tables(monkeypatch):
    monkeypatch.setattr(jobs, "_jobs", {})
    monkeypatch.setattr(jobs, "_STOPPED_AFTER_SECONDS", -1)
    numbers = [jobs.submit(jobs.Job(list, None), readers=1) for _ in range(6)]
    assert list(jobs._jobs) == numbers[-3:]
    assert "run it again" in str(jobs.take_outcome(numbers[0], 0))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_in_a_terminal(con, monkeypatch, is_terminal):
    create_sensors(con)
    stream = type("Stream", (io.StringIO,), {"isatty": lambda _: is_terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    attributes(con)
    assert ("0%|" in stream.getvalue()) if is_terminal else stream.getvalue() == ""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_the_scratch_database_starts_no_thread():
    threads = Path("/proc/self/task")
    before = set(threads.iterdir())
    with scratch._database.__wrapped__():
        assert set(threads.iterdir()) <= before


def test_many_calls_leak_nothing(con):
    create_sensors(con, rows=100)

    def run(calls):
        for index in range(calls):
            if index % 4:
                with pytest.raises(duckdb.InvalidInputException):
                    con.execute("FROM rough_reduct('t', keep := ['id'])").fetchall()
            else:
                con.execute("FROM rough_reduct('t')").fetchall()

    def held_after(calls):
        run(calls)
        gc.collect()
        sys._clear_type_cache()  # It holds up to 4,096 names, which numba makes anew in each call.
        # The largest block does not count: the interpreter's table of names may double at any time.
        sizes = [trace.size for trace in tracemalloc.take_snapshot().traces]
        return sum(sizes) - max(sizes, default=0) + pa.total_allocated_bytes()

    run(8)
    pending = set(jobs._jobs)
    tracemalloc.start()
    try:
        before = held_after(40)
        growth = held_after(200) - before
    finally:
        tracemalloc.stop()
    assert growth < 100 * 200
    assert not our_threads()
    assert set(jobs._jobs) <= pending


def test_a_write_whose_exchange_was_forgotten_fails_cleanly(fresh, monkeypatch):
    create_sensors(fresh)
    duckrough.track(fresh, "t")
    with monkeypatch.context() as patch:
        patch.setattr(exchanges, "add", lambda exchange: 0)  # No exchange has this number.
        with pytest.raises(duckdb.InvalidInputException, match="run it again"):
            fresh.execute("INSERT INTO t FROM t LIMIT 9")
    fresh.execute("INSERT INTO t FROM t LIMIT 9")
    assert [(row["objects"], row["stale"]) for row in call(fresh, "status")] == [(309, False)]


def test_a_closed_database_leaves_nothing_behind():
    def held():
        gc.collect()
        return sum(type(item) is Link for item in gc.get_objects())

    before = held()
    for _ in range(3):
        with duckrough.connect() as con:
            con.execute("CREATE TABLE t AS SELECT range % 5 a, range % 2 AS class FROM range(9)")
            con.execute("CALL rough_track('t'); INSERT INTO t VALUES (1, 1)")
    del con
    assert held() <= before


def test_a_call_that_has_to_compile_says_so(con, monkeypatch):
    stages = []
    monkeypatch.setattr(
        "duckrough.database.bridge.progress.Progress.show",
        lambda _, stage, done: stages.append(stage),
    )

    def new_kernel(*_):
        import numba

        numba.njit(lambda cells: np.sort(cells)[0])(np.ones(3))
        raise duckrough.RoughError("done")

    con.execute("CREATE OR REPLACE TABLE t AS SELECT range % 7 AS x, x > 3 AS y FROM range(50)")
    call(con, "reduct")
    monkeypatch.setattr("duckrough.search.analysis.Analysis.__init__", new_kernel)
    stages.clear()
    assert refusal(con).endswith("done")
    assert any(stage.startswith("compiling") for stage in stages)
