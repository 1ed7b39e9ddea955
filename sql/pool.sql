-- A bounded, stratified pool of a source's rows, with the class sizes and the ranges of all rows.
-- DuckDB binds these only if the pool is read, so an exact search pays nothing for them.
-- Each expression on COLUMNS names its column an odd number of times, `typeof` aside. In DuckDB's
-- hash of an expression two mentions cancel, and planning then takes the square of the columns.
__rough_survey AS MATERIALIZED (
    SELECT
        any_value([UNPACK(alias(COLUMNS(*)))]) AS __rough_names,
        [UNPACK(approx_count_distinct(COLUMNS(*)))] AS __rough_distinct,
        [UNPACK(bool_or(CASE
            WHEN typeof(COLUMNS(*)) = 'VARCHAR'
                THEN list_contains(${missing_markers}, lower(trim(COLUMNS(*)::VARCHAR))) = false
            WHEN typeof(COLUMNS(*)) SIMILAR TO 'DOUBLE|FLOAT' THEN isfinite(try_cast(COLUMNS(*) AS DOUBLE))
            ELSE COLUMNS(*) IS DISTINCT FROM NULL
        END))] AS __rough_filled
    FROM query_table(${source})
),
__rough_plan AS MATERIALIZED (
    SELECT
        CASE
            WHEN __rough_found['error'] IS NULL THEN __rough_found['name']
            ELSE error(__rough_found['error'])
        END AS __rough_decision,
        __rough_wanted / __rough_size AS __rough_share,
        coalesce(try_cast(seed AS BIGINT), 0) AS __rough_seed
    FROM (
        SELECT
            __rough_size,
            -- About 100,000 rows, or fewer if they are wide.
            greatest(4 * try_cast("sample" AS DOUBLE), least(1e5, 1e7 / len(__rough_types)), 2e4)
                AS __rough_wanted,
            __rough_find_decision({
                'source': source,
                'decision': decision,
                'is_whole': __rough_wanted >= __rough_size,
                'size': __rough_size,
                'types': __rough_types,
                'names': __rough_names,
                'distinct': __rough_distinct,
                'filled': __rough_filled
            }) AS __rough_found
        FROM __rough_survey, __rough_shape
    )
),
__rough_classes AS MATERIALIZED (
    SELECT row_number() OVER () - 1 AS __rough_class, *
    FROM (
        SELECT
            ${label} AS __rough_label,
            count(*) AS __rough_members,
            [UNPACK(min(${number}))] AS __rough_low,
            [UNPACK(max(${number}))] AS __rough_high
        FROM query_table(${source}) AS __rough_row, __rough_plan
        GROUP BY __rough_label
    )
    -- Never reached. It tells the planner to build the join below on this side.
    LIMIT 20000
),
-- A rare class is drawn more densely, so that about 50 of its rows are in the pool.
__rough_pooled AS (
    SELECT
        list({'position': __rough_position, 'class': __rough_class, 'row': __rough_row}) AS __rough_rows,
        (
            SELECT {'decision': any_value(__rough_decision), 'classes': list({
                'size': __rough_members, 'low': __rough_low, 'high': __rough_high
            } ORDER BY __rough_class)}
            FROM __rough_classes, __rough_plan
        ) AS __rough_pool
    FROM (
        SELECT
            row_number() OVER () AS __rough_position,
            __rough_row,
            ${label} AS __rough_label,
            __rough_plan.*
        FROM query_table(${source}) AS __rough_row, __rough_plan
    ) AS __rough_drawn
    JOIN __rough_classes ON __rough_drawn.__rough_label IS NOT DISTINCT FROM __rough_classes.__rough_label
    WHERE hash(__rough_position, __rough_seed) / 2.0 ** 64 <= greatest(__rough_share, 50 / __rough_members)
),
