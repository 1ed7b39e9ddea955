-- The statements of a fold, as triggers or in turn. The first leaves its outcome with Python.
INSERT INTO ${store}.log
SELECT ${table_id}, generation, page, __rough_page(token, page) FROM (${pages});

INSERT INTO ${store}.history
SELECT ${table_id}, unnest(entry)
FROM (SELECT unnest(__rough_new_history(${token})) AS entry FROM ${store}.heads WHERE table_id = ${table_id});

UPDATE ${store}.heads
SET token = ${token}, generation = head['generation'], summary = head['summary'], problem = head['problem']
FROM (SELECT __rough_new_head(${token}) AS head FROM ${store}.heads WHERE table_id = ${table_id})
WHERE table_id = ${table_id} AND head IS NOT NULL;

-- A log that starts anew takes the fold's token as its generation.
DELETE FROM ${store}.log
WHERE table_id = ${table_id}
    AND (SELECT generation = token FROM ${store}.heads WHERE table_id = ${table_id})
    AND generation <> (SELECT generation FROM ${store}.heads WHERE table_id = ${table_id});
