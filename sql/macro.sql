-- Every function is a table macro, since Python cannot define table functions.
-- The macro's own names start with __rough_, so that they hide none of the user's.
CREATE OR REPLACE ${temporary} MACRO ${name}(${parameters}) AS TABLE
WITH ${answer} AS (${body})
-- With a parameter here DuckDB does not bind the body when it creates the macro.
-- So an exported database imports without the UDFs.
FROM query_table(if(source IS NULL, '${answer}', '${answer}'));
COMMENT ON MACRO TABLE ${name} IS ${comment};
