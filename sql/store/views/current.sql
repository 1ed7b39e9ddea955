-- Names in a view resolve in its own database and schema, whatever alias that is attached under.
FROM (
    SELECT table_name AS source, unnest(steps, recursive := true), full_score, decision, batch
    FROM tracked_tables
    JOIN (SELECT table_id, max(batch) AS batch FROM __rough.folds GROUP BY table_id) USING (table_id)
    JOIN __rough.folds USING (table_id, batch)
)
ORDER BY source ASC, step ASC
