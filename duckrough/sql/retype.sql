-- The type that read_csv would have given a column of text.
SELECT CASE count(cell)
    WHEN 0 THEN 'VARCHAR'
    WHEN count_if(regexp_full_match(cell, '\s*-?(0|[1-9]\d{0,17})\s*')) THEN 'BIGINT'
    WHEN count_if(try_cast(cell AS DOUBLE) IS NOT NULL AND NOT regexp_matches(cell, '^\s*-?0\d')) THEN 'DOUBLE'
    WHEN count_if(lower(cell) IN ('true', 'false', 't', 'f', 'yes', 'no')) THEN 'BOOLEAN'
    WHEN count(try_cast(cell AS TIMESTAMP)) THEN 'TIMESTAMP'
    WHEN count(try_cast(cell AS TIME)) THEN 'TIME'
    ELSE 'VARCHAR'
END
FROM input
