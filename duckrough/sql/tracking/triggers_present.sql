__rough_guard AS (
    SELECT count(*) AS __rough_triggers
    FROM duckdb_triggers()
    WHERE database_name = ${catalog} AND starts_with(trigger_name, '${prefix}' || ${table_id} || '_')
),
