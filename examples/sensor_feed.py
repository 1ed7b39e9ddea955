"""A feed in batches: a new fault begins, and the channel that reveals it joins the reduct."""

from pathlib import Path

import duckrough

con = duckrough.connect()
con.execute(Path(__file__).with_name("sensors.sql").read_text())
con.execute("CALL rough_track('sensors', delta := 0.15)")

for start in range(2000, 5000, 500):
    con.execute("INSERT INTO sensors FROM feed WHERE id > $1 AND id <= $1 + 500", [start])

con.sql(
    "SELECT batch, objects, action, added, removed, attributes FROM rough_history('sensors')"
).show(max_width=200, max_col_width=80)
