-- The cells of a file in which runs of spaces or tabs part them. DuckDB's reader cannot do that.
SELECT if(len(cells) = ${width}, cells, error(format(${ragged}, ${path}, number, len(cells), ${width}))) AS cells
FROM (
    SELECT
        number,
        if(
            contains(line, '"'),
            list_transform(regexp_extract_all(line, ${cell}), lambda cell: nullif(trim(cell, '"'), '')),
            list_filter(string_split(replace(line, chr(9), ' '), ' '), lambda cell: cell <> '')
        ) AS cells
    FROM (${lines})
    WHERE number >= ${first} AND NOT starts_with(line, '#')
)
