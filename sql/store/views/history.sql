SELECT table_name AS source, history.* EXCLUDE (table_id, decision, steps)
FROM tracked_tables
JOIN __rough.folds AS history USING (table_id)
ORDER BY source ASC, batch ASC
