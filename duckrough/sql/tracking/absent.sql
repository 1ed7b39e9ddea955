-- Stands in for the tables when `source` is not tracked, so that the query binds and Python can
-- say what is wrong.
__rough_absent AS (
    SELECT
        NULL::BIGINT AS table_id, '' AS table_name, '' AS options, 0 AS batch, 0 AS object_id,
        '' AS "key", ''::BLOB AS point, 0 AS layer, 0 AS neighbors, 0 AS same_class,
        0 AS reduct_layer, 0 AS reduct_neighbors, 0 AS reduct_same_class
    WHERE false
),
