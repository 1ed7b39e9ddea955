-- Each object's layer: its distance from the origin, in steps of delta, rounded up.
-- `gaps` lists its distance from the fitted minimum on each numeric attribute, NULL if missing.
-- The steps are a little wider than a neighbourhood, so that rounding cannot part neighbours by
-- two layers. Past 1e8 layers that no longer holds, and NULL means "compare with every layer".
WITH scaled AS (
    SELECT
        list_transform(gaps, lambda gap: gap / ($delta::DOUBLE * (1 + 1e-6))) AS steps,
        list_count(gaps) < len(gaps) AS has_missing
    FROM input
),
measured AS (
    SELECT
        has_missing,
        ceil(coalesce(CASE $metric
            WHEN 'euclidean' THEN sqrt(list_sum(list_transform(steps, lambda step: step * step)))
            WHEN 'manhattan' THEN list_sum(steps)
            WHEN 'chebyshev' THEN list_max(steps)
        END, 0)) AS layer
    FROM scaled
)
SELECT CASE
    WHEN $delta = 0 THEN 0
    WHEN has_missing AND $match_missing THEN NULL
    WHEN layer <= 1e8 THEN layer::INTEGER
END AS layer
FROM measured
