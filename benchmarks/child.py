"""Runs some SQL and then one timed query, and reports on them as JSON. Linux only."""

import json
import os
import re
import resource
import sys
import time
from pathlib import Path

if cap := os.environ.get("MEMORY_CAP_BYTES"):
    resource.setrlimit(resource.RLIMIT_DATA, (int(cap), int(cap)))

import duckdb

import duckrough

setup, query = sys.argv[1:]
connection = duckrough.connect()
connection.execute(f"SET enable_progress_bar = false; {setup}")
started = time.perf_counter()
try:
    report = {"rows": connection.execute(query).fetchall()}
except duckdb.Error as error:
    report = {"error": str(error)}
report["seconds"] = time.perf_counter() - started
report["peak_mb"] = (
    int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3
)
print(json.dumps(report, default=str))
