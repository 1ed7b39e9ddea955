-- Each column as a finite number, NaN or NULL. `typeof` is a constant, so one branch is left to run.
CASE
    WHEN typeof(COLUMNS(__rough_row.*)) = 'VARCHAR'
        THEN try_cast(replace(COLUMNS(__rough_row.*)::VARCHAR, ',', '.') AS DOUBLE)
    WHEN regexp_full_match(typeof(COLUMNS(__rough_row.*)), '(DATE|TIMESTAMP)[^\[]*')
        THEN epoch(try_cast(COLUMNS(__rough_row.*) AS TIMESTAMPTZ))
    ELSE try_cast(COLUMNS(__rough_row.*) AS DOUBLE)
END % 'inf'::DOUBLE
