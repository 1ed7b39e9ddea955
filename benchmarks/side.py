"""Runs each line of SQL that it reads, and reports on it in a line of JSON. Linux only."""

import json
import re
import sys
import time
from pathlib import Path

import duckrough

connection = duckrough.connect()
connection.execute("SET enable_progress_bar = false")
for line in sys.stdin:
    started = time.perf_counter(), time.process_time()
    rows = connection.execute(line).fetchall()
    report = {
        "seconds": time.perf_counter() - started[0],
        "cpu": time.process_time() - started[1],
        "peak": int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3,
        "rows": rows,
        "package": duckrough.__file__,
    }
    print(json.dumps(report), flush=True)
