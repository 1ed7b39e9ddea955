-- What else is in one of our schemas. It stays, and so does the schema.
SELECT 1
FROM (
    SELECT schema_oid FROM duckdb_tables()
    UNION ALL SELECT schema_oid FROM duckdb_views()
    UNION ALL SELECT schema_oid FROM duckdb_sequences()
    UNION ALL SELECT schema_oid FROM duckdb_types() WHERE NOT internal
    UNION ALL SELECT ${parent} FROM duckdb_schemas()
)
WHERE schema_oid = $oid
UNION ALL
SELECT 1 FROM duckdb_functions() WHERE database_name = $catalog AND lower(schema_name) = $schema
