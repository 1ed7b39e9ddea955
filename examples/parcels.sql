-- Writes a made-up shop's record of its parcels, as an export would have it: winter.csv for
-- January and February, and march.csv. A parcel tends to be late if it goes far by road, or leaves
-- after the evening truck. From 9 March a broken lift holds up the heavy ones too.
CREATE OR REPLACE TEMP MACRO chance(n, topic) AS md5_number_lower(n || topic) % 100000 / 1e5;

CREATE OR REPLACE TEMP TABLE made_up_parcels AS
WITH facts AS (
    SELECT
        range AS n,
        DATE '2026-01-01' + (n // 100)::INTEGER AS shipped_on,
        [110, 240, 305, 420][1 + (4 * chance(n, 'depot') - 0.5)::INTEGER] AS depot,
        CASE WHEN chance(n, 'mode') < 0.55 THEN 'road'
            WHEN chance(n, 'mode') < 0.85 THEN 'rail' ELSE 'air' END AS transport,
        (20 + 780 * chance(n, 'far'))::INTEGER AS distance_km,
        (7.5 + 12 * chance(n, 'hour'))::INTEGER AS packed_hour,
        round(0.2 + 30 * chance(n, 'weight') ** 2, 1) AS weight_kg,
        CASE
            WHEN shipped_on >= '2026-03-09' AND weight_kg > 15 THEN 0.9
            WHEN packed_hour >= 18 THEN 0.85
            WHEN transport = 'road' AND distance_km > 500 THEN 0.75
            ELSE 0.04
        END > chance(n, 'late') AS is_late
    FROM range(9000)
)
SELECT
    'P' || (100001 + n) AS parcel_id,
    shipped_on,
    depot,
    transport,
    distance_km,
    round(distance_km / 1.609, 1) AS distance_miles,
    packed_hour,
    if(chance(n, 'scale') < 0.02, 'n/a', weight_kg::TEXT) AS weight_kg,
    round(5 + 200 * chance(n, 'value') ** 3, 2) AS value_eur,
    if(chance(n, 'gift') < 0.1, 'yes', 'no') AS gift_wrap,
    if(is_late, 'late', 'on time') AS delivery,
    if(is_late AND chance(n, 'voucher') < 0.99, 5, 0) AS voucher_eur
FROM facts;

COPY (FROM made_up_parcels WHERE shipped_on < '2026-03-01') TO 'winter.csv' (DELIMITER ';');
COPY (FROM made_up_parcels WHERE shipped_on >= '2026-03-01') TO 'march.csv' (DELIMITER ';');
DROP TABLE made_up_parcels;
DROP MACRO chance;
