INSERT INTO ${store}.counts
SELECT ${table_id}, unnest(stored)
FROM (
    SELECT __rough_count(outcome, place) AS stored
    FROM (SELECT ${token} AS outcome, unnest(__rough_take(${token}, 'counts')) AS place FROM ${store}.heads WHERE table_id = ${table_id})
)
