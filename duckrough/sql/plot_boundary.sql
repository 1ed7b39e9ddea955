WITH ${csv}
__rough_points AS (
    SELECT row_number() OVER () AS object, ${x} AS x, ${y} AS y FROM query_table(${source})
)
SELECT x, y, decision, region
FROM (${granules})
JOIN __rough_points USING (object)
WHERE x IS NOT NULL AND y IS NOT NULL
ORDER BY object
