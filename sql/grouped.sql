-- A source with one more column, which says what GROUP BY takes for equal where the bytes do not.
-- It lists each cell's rank in its column, or NULL for a column whose bytes tell.
-- The test is a constant, so DuckDB keeps one branch, and most tables are never sorted.
__rough_grouped AS NOT MATERIALIZED (
    SELECT *, NULL::INTEGER[] AS __rough_ranks
    FROM query_table(${source})
    WHERE greatest(UNPACK(${needs_ranks})) = false
    UNION ALL
    SELECT *, list_value(UNPACK(
        if(${needs_ranks}, dense_rank() OVER (ORDER BY if(${needs_ranks}, COLUMNS(*), NULL) ASC), NULL)
    ))::INTEGER[]
    FROM query_table(${source})
    WHERE greatest(UNPACK(${needs_ranks}))
),
