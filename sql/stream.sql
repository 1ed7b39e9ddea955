-- Python answers the source batch by batch as it passes, so nothing holds all its rows.
WITH ${file}
__rough_header AS MATERIALIZED (
    SELECT __rough_columns_of(typeof(any_value(struct_pack(*COLUMNS(*)))), '__rough_fingerprint')
    FROM query_table(${source}) WHERE false
),
__rough_stream(__rough_id) AS MATERIALIZED (${opening})
SELECT unnest(
    CASE
        WHEN __rough_outcome['error'] IS NULL THEN __rough_outcome['rows']
        ELSE error(__rough_outcome['error'])
    END,
    max_depth := 2
)
FROM (
    SELECT __rough_answer_${function}(
        (SELECT __rough_id FROM __rough_stream), __rough_position, __rough_is_last, __rough_row
    ) AS __rough_outcome
    FROM (
        SELECT
            row_number() OVER () AS __rough_position,
            lead(false, 1, true) OVER () AS __rough_is_last,
            ${row} AS __rough_row
        FROM query_table(${source})
    )
    -- It gives no row, but has the stream opened, and its error raised, even for an empty source.
    UNION ALL SELECT NULL FROM __rough_stream WHERE __rough_id IS NULL
)
