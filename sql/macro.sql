-- Every function is a table macro, since Python cannot define table functions.
-- The macro's own names start with __rough_, so that they hide none of the user's.
CREATE OR REPLACE ${temporary} MACRO ${name}(${parameters}) AS TABLE
WITH ${answer} AS (${body})
-- With a parameter here DuckDB does not bind the body when it creates the macro.
-- So an exported database imports without the UDFs.
FROM system.main.query_table(CASE WHEN source IS NULL THEN '${answer}' ELSE '${answer}' END);
COMMENT ON MACRO TABLE ${name} IS ${comment};
