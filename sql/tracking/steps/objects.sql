-- A reduct's refresh. It leaves its outcome with Python, from which the later steps take their parts.
INSERT INTO ${store}.objects
SELECT ${table_id}, unnest(stored)
FROM (SELECT __rough_object(token, place) AS stored FROM (SELECT token, unnest(range(size)) AS place FROM (${refresh})))
