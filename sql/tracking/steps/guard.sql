-- A second writer conflicts here, before it has touched anything.
UPDATE ${store}.heads
SET token = __rough_token(table_id), last_rowid = ${last_rowid}
WHERE table_id = ${table_id}
