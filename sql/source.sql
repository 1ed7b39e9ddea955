-- One scan streams a source's rows to Python, which keeps all of them or a bounded pool.
${name}_opened AS MATERIALIZED (
    SELECT __rough_size, __rough_open_pool(__rough_columns, ${options}) AS __rough_pool
    FROM (
        SELECT
            count(*) AS __rough_size,
            __rough_columns_of(typeof(any_value(struct_pack(*COLUMNS(*)))), '__rough_fingerprint') AS __rough_columns
        FROM query_table(${source})
        WHERE ${is_counted}
    )
    -- Even to pass on no rows of so many columns, DuckDB would reserve gigabytes.
    WHERE ${width_check}
),
${name} AS (
    FROM ${name}_opened, (
        -- The UDF gives NULL, or the message that ends the scan.
        SELECT count(error(
            __rough_fill_pool(__rough_pool, __rough_position, ${hash}, __rough_row)
        )::VARCHAR) AS __rough_filled
        FROM (SELECT ${position} AS __rough_position, ${row} AS __rough_row FROM query_table(${source})),
            ${name}_opened
        -- A source past the limit gives no rows, and Python then refuses it by its size alone.
        WHERE ${is_within_limit}
    )
),
