SELECT table_name AS source, folds.* EXCLUDE (table_id, decision, steps)
FROM tracked_tables
JOIN __rough.folds AS folds USING (table_id)
ORDER BY source ASC, batch ASC
