UPDATE ${store}.heads
SET generation = head['generation'], summary = head['summary'], problem = head['problem']
FROM (SELECT __rough_new_head(token) AS head FROM ${store}.heads WHERE table_id = ${table_id})
WHERE table_id = ${table_id} AND head IS NOT NULL
