-- A pump's readings, one a minute. Each fault lasts for some minutes, and shows in the vibration,
-- the bearing's temperature or the pressure. Three channels repeat others, and the acoustic one is
-- quiet until reading 3000, when cavitation begins, which nothing else reveals.
CREATE OR REPLACE TEMP MACRO wobble(n, channel) AS
    (md5_number_lower(n || channel) % 10000 + md5_number_upper(n || channel) % 10000) / 2e4;

CREATE OR REPLACE TABLE feed AS
WITH truth AS (
    SELECT
        range AS n,
        wobble(n // 10, 'wear') < 0.3 AS is_worn,
        wobble(n // 8, 'heat') < 0.25 AS is_hot,
        wobble(n // 6, 'leak') < 0.2 AS is_leaking,
        n >= 3000 AND n // 5 % 10 = 0 AS is_cavitating
    FROM range(5000)
)
SELECT
    n + 1 AS id,
    TIMESTAMP '2026-01-05' + to_minutes(n) AS read_at,
    round(2 + 2 * wobble(n, 'v') + 3 * is_worn::INTEGER, 2) AS vibration_mm_s,
    round(vibration_mm_s / 25.4, 4) AS vibration_in_s,
    round(55 + 14 * wobble(n, 't') + 20 * is_hot::INTEGER, 1) AS bearing_c,
    round(bearing_c * 1.8 + 32, 1) AS bearing_f,
    round(6 + wobble(n, 'p') - 1.5 * is_leaking::INTEGER, 2) AS pressure_bar,
    round(20 * pressure_bar + wobble(n, 'f'), 1) AS flow_l_min,
    round(70 + wobble(n, 'a') + 12 * is_cavitating::INTEGER, 1) AS acoustic_db,
    CASE
        WHEN is_cavitating THEN 'cavitation'
        WHEN is_leaking THEN 'leak'
        WHEN is_hot THEN 'overheated'
        WHEN is_worn THEN 'worn'
        ELSE 'ok'
    END AS status
FROM truth;

CREATE OR REPLACE TABLE sensors AS FROM feed WHERE id <= 2000;
