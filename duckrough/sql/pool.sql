-- One scan passes a source's rows to a pool in Python, which keeps a bounded part of them.
__rough_outline AS MATERIALIZED (
    FROM (
        SELECT __rough_column_types(typeof(any_value(__rough_row))) AS __rough_types
        FROM query_table(${source}) AS __rough_row
        WHERE false
    )
    WHERE ${width_check}
),
__rough_opened AS MATERIALIZED (
    SELECT __rough_types, __rough_open_pool(__rough_types, ${options}) AS __rough_pool
    FROM __rough_outline
),
__rough_filled AS MATERIALIZED (
    -- The UDF gives NULL, or the message that ends the scan.
    SELECT count(*) - count(error(__rough_fill_pool(
        (SELECT __rough_pool FROM __rough_opened), __rough_position, __rough_row
    ))::VARCHAR) AS __rough_size
    FROM (
        SELECT row_number() OVER () AS __rough_position, __rough_row
        FROM query_table(${source}) AS __rough_row
    )
),
__rough_pooled AS (SELECT *, NULL AS __rough_rows FROM __rough_opened, __rough_filled),
