-- What is cheap to know about a source.
FROM (
    SELECT list(column_name ORDER BY place ASC) AS names, list(column_type ORDER BY place ASC) AS types
    FROM (SELECT row_number() OVER () AS place, * FROM (DESCRIBE FROM query_table(${source})))
), (SELECT count(*) AS size, ${fingerprint}::UBIGINT AS fingerprint FROM ${rows})
