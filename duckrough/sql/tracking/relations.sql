SELECT database_name, schema_name, table_name, 'table' FROM duckdb_tables() WHERE NOT temporary
UNION ALL
SELECT database_name, schema_name, view_name, 'view' FROM duckdb_views()
WHERE NOT temporary AND NOT internal
