-- The first of these steps gets its token by running the refresh, whose outcome stays with Python.
INSERT INTO ${store}.${table}
SELECT ${table_id}, unnest(added)
FROM (
    SELECT __rough_added_${table}(token, place) AS added
    FROM (SELECT token, unnest(__rough_take(token, 'add', '${table}')) AS place FROM (${tokens}))
)
