"""Which channels of a pump tell its states apart?"""

from pathlib import Path

import duckrough

con = duckrough.connect()
con.execute(Path(__file__).with_name("sensors.sql").read_text())

for query in (
    "SELECT name, role, reason FROM rough_columns('sensors')",
    "SELECT * FROM rough_reduct('sensors', delta := 0.15)",
):
    print(query)
    con.sql(query).show(max_width=120)
