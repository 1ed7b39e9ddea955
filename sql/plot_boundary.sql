-- The source is read once, since a view may give other rows each time.
WITH ${file}
__rough_points AS MATERIALIZED (
    SELECT *, row_number() OVER () AS __rough_id FROM query_table(${source})
)
SELECT points.${x}, points.${y}, granules.decision, granules.region
FROM (${granules}) AS granules
JOIN __rough_points AS points ON points.__rough_id = granules.key::BIGINT
ORDER BY points.__rough_id ASC
