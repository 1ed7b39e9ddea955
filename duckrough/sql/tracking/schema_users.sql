-- What users have put into one of our schemas. It stays, and so does the schema.
SELECT 1
FROM (
    SELECT database_name, schema_name FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name FROM duckdb_views()
    UNION ALL SELECT database_name, schema_name FROM duckdb_sequences()
    UNION ALL SELECT database_name, schema_name FROM duckdb_types() WHERE NOT internal
    UNION ALL SELECT database_name, schema_name FROM duckdb_functions()
)
WHERE database_name = $catalog AND lower(schema_name) = $schema
