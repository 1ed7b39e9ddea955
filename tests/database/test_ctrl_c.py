"""Ctrl-C in a program of its own. Time-outs here only keep a failure from hanging."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

# `held(action)` runs a query whose work goes on until `released` is set, and meanwhile calls
# `action` on another thread. Which of DuckDB's threads polls is chance, so `tries` goes on until
# one of its workers has.
PRELUDE = """
import faulthandler, os, signal, tempfile, threading, time
import duckrough
from duckrough.database.bridge import jobs
from duckrough.runtime.workers import Workers

signal.signal(signal.SIGINT, signal.default_int_handler)
con = duckrough.connect(config={"threads": 8})
con.execute("CREATE TABLE t AS FROM (VALUES (0.1, 'a'), (0.9, 'b')) AS rows (x, class)")
released, running, pollers = threading.Event(), threading.Event(), []
check, poll = Workers.check, jobs.Job.poll

def linger(workers, done=0.0):
    while threading.current_thread().name.startswith("duckrough") and not released.wait(0.01):
        check(workers, done)
        if len(pollers) > 1:
            running.set()

Workers.check = linger
jobs.Job.poll = lambda job: pollers.append(threading.get_ident()) or poll(job)

def press():
    os.kill(os.getpid(), signal.SIGINT)

def settle():
    released.set()
    for thread in threading.enumerate():
        if thread.name.startswith("duckrough"):
            thread.join()

def held(action, query="SELECT attribute FROM rough_reduct('t')"):
    released.clear(), running.clear(), pollers.clear()
    threading.Thread(target=lambda: (running.wait(), action()), daemon=True).start()
    try:
        return con.execute(query).fetchall()
    except BaseException:  # Its type depends on the thread that was polling.
        return "stopped" if running.is_set() else "failed"

def tries():
    for _ in range(100):
        yield
        settle()
        if pollers[-1] != threading.main_thread().ident:
            return
    raise SystemExit("no worker of DuckDB ever polled")
"""


def run(script):
    finished = subprocess.run(
        [sys.executable, "-c", PRELUDE + script],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (finished.returncode, finished.stderr) == (0, "")


def test_ctrl_c_stops_a_query_and_leaves_the_connection_usable():
    run("""
for _ in tries():
    assert held(press) == "stopped"
    assert con.sql("SELECT count(*) FROM t").fetchall() == [(2,)]
duckrough.track(con, "t")
for _ in tries():
    assert held(press, "INSERT INTO t VALUES (0.5, 'a')") == "stopped"
    assert con.sql("SELECT count(*) FROM t").fetchall() == [(2,)]
""")


def test_a_query_of_another_thread_survives_what_the_main_thread_catches():
    run("""
answers = []
thread = threading.Thread(target=lambda: answers.append(held(press)))
try:
    thread.start()
    time.sleep(100)
except KeyboardInterrupt:
    polls = len(pollers)
    while len(pollers) < polls + 3 and not answers:
        time.sleep(0.01)
    released.set()
thread.join()
assert answers == [[("x",)]], answers
""")


def test_a_query_right_after_a_stopped_one_is_stopped_too():
    run("""
for _ in tries():
    assert held(con.interrupt) == "stopped"
    signal.signal(signal.SIGINT, signal.default_int_handler)  # As Jupyter does for each cell.
    assert held(press) == "stopped"
""")


def test_what_the_program_sets_for_the_signal_survives_a_query():
    """The work of an interrupted query goes on for a moment, and so ends after the setting."""
    run("""
def dumps_on_ctrl_c():
    before = log.tell()
    try:
        press()
        time.sleep(100)
    except KeyboardInterrupt:
        return log.tell() > before and faulthandler.unregister(signal.SIGINT)

log = tempfile.TemporaryFile(buffering=0)
faulthandler.register(signal.SIGINT, log, chain=True)
assert held(released.set) == [("x",)]
assert dumps_on_ctrl_c()

assert held(con.interrupt) == "stopped"
faulthandler.register(signal.SIGINT, log, chain=True)
settle()
assert dumps_on_ctrl_c()

assert held(con.interrupt) == "stopped"
signal.signal(signal.SIGINT, signal.SIG_IGN)
settle()
press()
assert os.system("kill -INT $$") == 0  # A child inherits what the system has been told.
""")
