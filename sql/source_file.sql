-- Python looks at a file's first lines, and writes the query that reads it.
-- DuckDB binds this only if it is read, so a table pays nothing for it.
__rough_file AS NOT MATERIALIZED (
    FROM query(__rough_file_query(
        ${source}, __rough_database(), current_setting('file_search_path'), ${read_like}
    ))
),
