INSERT INTO ${store}.folds
SELECT ${table_id}, unnest(fold)
FROM (SELECT __rough_new_fold(${token}) AS fold FROM ${store}.heads WHERE table_id = ${table_id})
WHERE fold IS NOT NULL
