-- A schema's name alone does not place a table, since schemas nest.
SELECT database_name, schema_oid, table_name, 'table', NULL FROM system.main.duckdb_tables()
WHERE NOT temporary
UNION ALL
SELECT database_name, schema_oid, view_name, 'view', NULL FROM system.main.duckdb_views()
WHERE NOT temporary AND NOT internal
UNION ALL
SELECT database_name, oid, schema_name, 'schema', ${parent} FROM system.main.duckdb_schemas()
