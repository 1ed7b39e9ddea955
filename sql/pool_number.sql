-- Each column as a finite number, or NULL. `typeof` is a constant, so one branch is left to run.
CASE
    WHEN typeof(COLUMNS(__rough_row.*)) SIMILAR TO '(DATE|TIMESTAMP)[^\[]*'
        THEN epoch(try_cast(COLUMNS(__rough_row.*) AS TIMESTAMPTZ))
    WHEN typeof(COLUMNS(__rough_row.*)) = 'VARCHAR' THEN CASE
        WHEN isinf(try_cast(replace(COLUMNS(__rough_row.*)::VARCHAR, ',', '.') AS DOUBLE)) THEN NULL
        WHEN isnan(try_cast(COLUMNS(__rough_row.*) AS DOUBLE)) THEN NULL
        ELSE try_cast(replace(COLUMNS(__rough_row.*)::VARCHAR, ',', '.') AS DOUBLE)
    END
    WHEN isinf(try_cast(COLUMNS(__rough_row.*) AS DOUBLE)) THEN NULL
    WHEN isnan(try_cast(COLUMNS(__rough_row.*) AS DOUBLE)) THEN NULL
    ELSE try_cast(COLUMNS(__rough_row.*) AS DOUBLE)
END
