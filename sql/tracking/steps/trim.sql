-- New pages take the refresh's token as their generation.
DELETE FROM ${store}.pages
WHERE table_id = ${table_id}
    AND (SELECT generation = token FROM ${store}.heads WHERE table_id = ${table_id})
    AND generation <> (SELECT generation FROM ${store}.heads WHERE table_id = ${table_id})
