-- What is cheap to know about a source. Python sorts the columns, which is quicker.
FROM (
    SELECT list(column_name) AS names, list(column_type) AS types, list(place) AS places
    FROM (SELECT row_number() OVER () AS place, * FROM (DESCRIBE FROM query_table(${source})))
), (SELECT count(*) AS size, ${fingerprint}::UBIGINT AS fingerprint FROM ${rows})
