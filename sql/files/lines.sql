-- A file's lines that are not blank, numbered as an editor numbers them.
FROM (
    SELECT row_number() OVER () AS number, line
    FROM read_csv(
        ${path}, columns = {'line': 'VARCHAR'}, auto_detect = false, header = false, delim = '',
        quote = '', escape = '', strict_mode = false, hive_partitioning = false
    )
)
WHERE regexp_matches(line, '\S')
