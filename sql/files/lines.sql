-- A file's lines, with NULL for a blank one, so that they can be numbered as an editor does.
FROM read_csv(
    ${path}, columns = {'part': 'VARCHAR'}, auto_detect = false, header = false, delim = '',
    quote = '', escape = '', strict_mode = false, hive_partitioning = false
)
