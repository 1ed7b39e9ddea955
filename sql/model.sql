-- A stored model, read in the caller's transaction. Its pages are sent only if Python lacks them.
WITH __rough_model_row AS MATERIALIZED (
    SELECT __rough_stored, __rough_lacks_model(__rough_stored['revision']) AS __rough_is_lacking
    FROM (
        SELECT any_value({'revision': revision, 'checksum': checksum}) AS __rough_stored
        FROM ${store}.models WHERE name = ${name}
    )
)
SELECT {'stored': __rough_stored, 'pages': (
    SELECT list({'page': page, 'data': data})
    FROM ${pages}
    WHERE (SELECT __rough_is_lacking FROM __rough_model_row)
        AND revision = (SELECT __rough_stored['revision'] FROM __rough_model_row)
)} AS __rough_packed_model
FROM __rough_model_row
