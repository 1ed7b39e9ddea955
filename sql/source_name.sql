-- A file name, quoted whole. Otherwise DuckDB takes 'readings.csv' for a table `csv`, and finds
-- any Python variable of that name, such as the module.
if(
    regexp_full_match(${source}, '(?i)[^"]*\.(csv|tsv|parquet|json|jsonl|ndjson|xlsx)(\.gz|\.zst)?'),
    '"' || ${source} || '"',
    ${source}
)
