-- The type that read_csv would have given each column.
SELECT CASE count(cell)
    WHEN 0 THEN 'VARCHAR'
    WHEN count_if(regexp_full_match(cell, '[-+]?\d{1,18}')) THEN 'BIGINT'
    WHEN count(try_cast(cell AS DOUBLE)) THEN 'DOUBLE'
    WHEN count_if(lower(cell) IN ('true', 'false', 't', 'f', 'yes', 'no')) THEN 'BOOLEAN'
    ELSE 'VARCHAR'
END AS type,
-- Zeros in front mark a code.
bool_or(regexp_matches(cell, '^-?0\d')) AS is_code
FROM (SELECT unnest(cells) AS cell, generate_subscripts(cells, 1) AS position FROM (${cells}))
GROUP BY position
ORDER BY position ASC
