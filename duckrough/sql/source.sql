-- A source as one row: its size, its column types and a list of its rows.
__rough_shape AS MATERIALIZED (
    FROM (
        SELECT
            count(*) AS __rough_size,
            [UNPACK(typeof(any_value(COLUMNS(*))))] AS __rough_types
        FROM query_table(${source})
    )
    -- Even to pass on no rows of so many columns, DuckDB would reserve gigabytes.
    WHERE ${width_check}
),
-- A source past the limits gives no rows, and Python then refuses it by its size alone.
__rough_whole AS (
    SELECT
        list({'position': __rough_position, 'row': __rough_row}) AS __rough_rows,
        NULL AS __rough_pool
    FROM (
        SELECT row_number() OVER () AS __rough_position, __rough_row
        FROM query_table(${source}) AS __rough_row
        WHERE (
            SELECT __rough_size <= coalesce(try_cast(${max_objects} AS DOUBLE), ${default_max_objects})
                AND NOT (${is_too_wide})
            FROM __rough_shape
        )
    )
),
