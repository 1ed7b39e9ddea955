-- What is cheap to know about a source.
FROM (
    SELECT list(column_name) AS names, list(column_type) AS types
    FROM (DESCRIBE FROM query_table(${source}))
), (SELECT count(*) AS size, ${fingerprint}::UBIGINT AS fingerprint FROM ${rows})
