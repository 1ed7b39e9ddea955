-- A source's entry, for a query that could not look it up before it was bound.
__rough_entry AS MATERIALIZED (
    SELECT
        CASE
            WHEN count(*) = 0 THEN error(${untracked})
            WHEN max(format_version) < ${oldest} THEN error(${older})
            WHEN max(format_version) > ${version} THEN error(${newer})
            ELSE any_value(table_id)
        END AS __rough_table_id,
        any_value(state) AS __rough_plan
    FROM ${entries}
    WHERE encode(table_name) = encode(${key})
),
