-- A schema's name alone does not place a table, since schemas nest.
SELECT database_name, schema_oid, table_name, 'table', NULL FROM duckdb_tables() WHERE NOT temporary
UNION ALL
SELECT database_name, schema_oid, view_name, 'view', NULL FROM duckdb_views()
WHERE NOT temporary AND NOT internal
UNION ALL
SELECT database_name, oid, schema_name, 'schema', parent_schema_oid FROM duckdb_schemas()
