-- Each column as a finite number, or NULL. `typeof` is a constant, so one branch is left to run.
CASE
    WHEN typeof(COLUMNS(__rough_row.*)) SIMILAR TO '(DATE|TIMESTAMP)[^\[]*'
        THEN epoch(try_cast(COLUMNS(__rough_row.*) AS TIMESTAMPTZ))
    WHEN typeof(COLUMNS(__rough_row.*)) = 'VARCHAR'
        THEN CASE WHEN isfinite(try_cast(replace(COLUMNS(__rough_row.*)::VARCHAR, ',', '.') AS DOUBLE))
            THEN try_cast(replace(COLUMNS(__rough_row.*)::VARCHAR, ',', '.') AS DOUBLE) END
    WHEN isfinite(try_cast(COLUMNS(__rough_row.*) AS DOUBLE)) THEN try_cast(COLUMNS(__rough_row.*) AS DOUBLE)
END
