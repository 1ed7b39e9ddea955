-- What query_table is to read. A file name is quoted whole. Otherwise DuckDB takes 'a.json' for a
-- table `json`, and finds any Python variable of that name, such as the module.
CASE
    WHEN regexp_full_match(${source}, '(?i)[^"]*\.[ct]sv(\.gz|\.zst)?') THEN '__rough_csv'
    WHEN regexp_full_match(${source}, '(?i)[^"]*\.(parquet|json|jsonl|ndjson|xlsx)(\.gz|\.zst)?')
        THEN '"' || ${source} || '"'
    ELSE ${source}
END
