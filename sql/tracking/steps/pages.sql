-- A selection's refresh. It leaves its outcome with Python, from which the later steps take their parts.
INSERT INTO ${store}.pages
SELECT ${table_id}, generation, page, __rough_page(token, page) FROM (${refresh})
