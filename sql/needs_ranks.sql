-- Whether GROUP BY may see a column's cells otherwise than Python sees their numbers or bytes.
CASE typeof(COLUMNS(*))
    -- No function shows a collation, but a letter that takes on the column's does: each one
    -- makes it equal to its capital, its bare form or its decomposed form.
    WHEN 'VARCHAR' THEN if(false, COLUMNS(*)::VARCHAR, chr(225)) IN (chr(193), 'a', 'a' || chr(769))
    ELSE false = regexp_full_match(
        typeof(COLUMNS(*)),
        'U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|(DECIMAL|ENUM)\(.*\)'
            || '|BOOLEAN|UUID|DATE|TIME|TIMESTAMP[\w ]*'
    )
END
