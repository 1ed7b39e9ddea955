"""A nightly job: check each load, score it by a stored model, and watch what predicts at each site.

A new kind of fault begins in the third load, and the last one has its pressure in another unit.
"""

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
duckrough.fit(con, "readings", "status", key="id")
for site in SITES:
    duckrough.track(con, site, method="select", mode="deferred")

for night, start in enumerate(range(1920, 4800, READINGS_PER_NIGHT), 1):
    con.execute(
        """CREATE OR REPLACE TABLE tonight AS
        SELECT * REPLACE (if(id > 4320, 100, 1) * pressure_bar AS pressure_bar)
        FROM arriving WHERE id > $1 AND id <= $1 + $2""",
        [start, READINGS_PER_NIGHT],
    )
    broken = [row for row in duckrough.check(con, "tonight", "status") if row["problem"]]
    for row in broken:
        print(f"Night {night} is held back. {row['attribute']}: {row['problem']}")
    if broken:
        continue
    scored = duckrough.apply(con, "tonight", "status")
    ((right,),) = scored.aggregate("avg((predicted = decision)::INTEGER)").fetchall()
    print(f"Night {night}: the model was right on {right:.0%} of the readings.")
    con.execute("INSERT INTO readings FROM tonight")
    for site in SITES:
        print(f"Night {night}, {site}: {duckrough.refresh(con, site)['note']}")
