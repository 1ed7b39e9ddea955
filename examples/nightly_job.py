"""A nightly job with one tracker for each site. A new kind of fault begins in the third load."""

from pathlib import Path

import duckrough

SITES = ("north", "south")
READINGS_PER_NIGHT = 480

con = duckrough.connect()
con.execute(Path(__file__).with_name("sensors.sql").read_text())
con.execute("""
    CREATE VIEW arriving AS SELECT if(id % 3 = 0, 'north', 'south') AS site, * FROM feed;
    CREATE TABLE readings AS FROM arriving WHERE id <= 1920;
    CREATE MACRO last_two_days(wanted) AS TABLE
        SELECT * EXCLUDE (site) FROM readings
        WHERE site = wanted AND read_at > (SELECT max(read_at) FROM readings) - INTERVAL 2 DAYS;
    CREATE VIEW north AS FROM last_two_days('north');
    CREATE VIEW south AS FROM last_two_days('south');
""")
for site in SITES:
    duckrough.track(con, site, method="select", mode="deferred")

for night, start in enumerate(range(1920, 4320, READINGS_PER_NIGHT), 1):
    con.execute(
        "INSERT INTO readings FROM arriving WHERE id > $1 AND id <= $1 + $2",
        [start, READINGS_PER_NIGHT],
    )
    for site in SITES:
        print(f"Night {night}, {site}: {duckrough.refresh(con, site)['note']}")
