INSERT INTO ${store}.folds
SELECT ${table_id}, unnest(entry)
FROM (SELECT __rough_history_row(${token}) AS entry FROM ${store}.heads WHERE table_id = ${table_id})
WHERE entry IS NOT NULL
