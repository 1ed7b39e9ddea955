-- A bounded, stratified pool of a source's rows, with the class sizes and the ranges of all rows.
-- DuckDB binds these only if the pool is read, so an exact search pays nothing for them.
-- Each expression on COLUMNS names its column an odd number of times, `typeof` aside. In DuckDB's
-- hash of an expression two mentions cancel, and planning then takes the square of the columns.
__rough_survey AS MATERIALIZED (
    SELECT
        -- Planning the pool of too many columns would take a minute, so refuse them while binding.
        -- DuckDB does not allow `error` there, but a failing cast also shows its text.
        count(COLUMNS(list_transform([*], lambda __rough_all: __rough_all[:if(
            len(__rough_all) > ${max_columns}, format(${too_wide}, len(__rough_all)), '1'
        )::INTEGER])[1])) AS __rough_width_check,
        any_value([UNPACK(alias(COLUMNS(*)))]) AS __rough_names,
        [UNPACK(approx_count_distinct(COLUMNS(*)))] AS __rough_distinct,
        [UNPACK(bool_or(CASE
            WHEN typeof(COLUMNS(*)) = 'VARCHAR'
                THEN list_contains(${missing_markers}, lower(trim(COLUMNS(*)::VARCHAR))) = false
            WHEN contains('DOUBLE FLOAT', typeof(COLUMNS(*))) THEN isfinite(try_cast(COLUMNS(*) AS DOUBLE))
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
        __rough_found['label_length'] AS __rough_label_length,
        __rough_wanted / __rough_size AS __rough_share,
        coalesce(try_cast(seed AS BIGINT), 0) AS __rough_seed
    FROM (
        SELECT
            __rough_size,
            -- About 100,000 rows, or fewer if they are wide.
            greatest(4 * try_cast("sample" AS DOUBLE), least(1e5, 1e7 / len(__rough_types)), 2e4)
                AS __rough_wanted,
            __rough_find_decision({
                'source': ${given},
                'decision': decision,
                'decision_kind': ${decision_kind},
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
-- No GROUP BY: DuckDB crashes when the aggregates of a group outgrow a block, at 8,200 columns.
__rough_census AS MATERIALIZED (
    SELECT
        histogram(__rough_label) AS __rough_counts,
        [UNPACK(min(COLUMNS(* EXCLUDE (__rough_label, __rough_one)) * __rough_one))] AS __rough_low,
        -- Not `max`, since DuckDB holds NaN to be the greatest number.
        [UNPACK(-min(COLUMNS(* EXCLUDE (__rough_label, __rough_one)) * -__rough_one))] AS __rough_high
    FROM (
        -- A row whose decision may be missing must not widen a range.
        SELECT
            if(list_contains(${missing_markers} || ['inf', '-inf', '-nan'], lower(trim(__rough_label))), NULL, 1e0)
                AS __rough_one,
            *
        FROM (
            SELECT ${label} AS __rough_label, ${number}
            FROM query_table(${source}) AS __rough_row, __rough_plan
        )
    )
),
__rough_classes AS MATERIALIZED (
    SELECT
        unnest(range(cardinality(__rough_counts)::BIGINT)) AS __rough_class,
        unnest(map_keys(__rough_counts)) AS __rough_label,
        unnest(map_values(__rough_counts)) AS __rough_members
    FROM __rough_census
),
-- A rare class is drawn more densely, so that about 50 of its rows are in the pool.
__rough_pooled AS (
    SELECT
        list({'position': __rough_position, 'class': __rough_class, 'row': __rough_row}) AS __rough_rows,
        (
            SELECT {
                'decision': __rough_decision,
                'sizes': map_values(__rough_counts),
                'low': __rough_low,
                'high': __rough_high
            }
            FROM __rough_census, __rough_plan
        ) AS __rough_pool
    FROM (
        SELECT
            row_number() OVER () AS __rough_position,
            __rough_row,
            ${label} AS __rough_label,
            __rough_plan.*
        FROM query_table(${source}) AS __rough_row, __rough_plan
    ) AS __rough_drawn
    -- As bytes, because the counts ignore a collation too.
    JOIN __rough_classes ON encode(__rough_drawn.__rough_label) = encode(__rough_classes.__rough_label)
    WHERE hash(__rough_position, __rough_seed) / 2.0 ** 64 <= greatest(__rough_share, 50 / __rough_members)
),
