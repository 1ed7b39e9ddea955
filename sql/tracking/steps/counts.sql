INSERT INTO ${store}.counts
SELECT ${table_id}, unnest(stored)
FROM (
    SELECT __rough_count(fold, place) AS stored
    FROM (SELECT ${token} AS fold, unnest(__rough_take(${token}, 'counts')) AS place FROM ${store}.heads WHERE table_id = ${table_id})
)
