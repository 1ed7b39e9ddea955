-- The rows of an ARFF or KEEL file. Most lines need only be split at their commas.
WITH lines AS (
    SELECT number, line, string_split(line, ',') AS pieces, regexp_matches(line, '^\s*\{') AS is_sparse
    FROM (${lines})
    WHERE number > ${data_line} AND NOT regexp_matches(line, '^\s*%')
),
split AS (
    SELECT number, line, is_sparse, CASE
        WHEN NOT is_sparse AND len(pieces) = ${width} AND NOT regexp_matches(line, ${needs_tokens}) THEN pieces
        ELSE list_filter(
            regexp_extract_all(if(is_sparse, regexp_replace(line, '^\s*\{(.*)\}\s*(%.*)?$', '\1'), line), ${token}),
            lambda token: NOT starts_with(token, '%')
        )
    END AS tokens
    FROM lines
),
cleaned AS (
    SELECT number, is_sparse, CASE
        WHEN NOT regexp_matches(line, '[\s''"?<]|,,|^,|,$') THEN tokens
        ELSE list_transform(list_transform(tokens, lambda token: trim(token, ' ' || chr(9))), lambda token: CASE
            WHEN token IN ('?', '', '<null>') THEN NULL
            WHEN NOT (starts_with(token, '''') AND ends_with(token, '''') OR starts_with(token, '"') AND ends_with(token, '"'))
                THEN token
            WHEN contains(token, '\') THEN regexp_replace(token[2:-2], '\\(.)', '\1', 'g')
            WHEN token[2:-2] NOT IN ('', '?') THEN token[2:-2]
        END)
    END AS tokens
    FROM split
),
-- A sparse line lists positions, from 0 and rising, each with its value.
placed AS (
    SELECT *, if(
        is_sparse,
        list_transform(tokens[1:-1:2], lambda token: try_cast(if(regexp_full_match(token, '\d{1,9}'), token, NULL) AS INTEGER)),
        NULL
    ) AS places
    FROM cleaned
),
-- The values that it leaves out become ''. Any fault in its positions gives a wrong length.
filled AS (
    SELECT number, is_sparse, CASE
        WHEN NOT is_sparse THEN tokens
        WHEN len(tokens) = 2 * list_count(places) AND coalesce(list_max(places), 0) < ${width} THEN flatten(list_transform(
            list_zip([-1] || places, places || [${width}], tokens[2:-1:2]),
            lambda gap: repeat([''], greatest(gap[2] - gap[1] - 1, 0)) || [gap[3]]
        ))[:-2]
    END AS tokens
    FROM placed
),
checked AS (
    SELECT number, CASE
        WHEN len(tokens) = ${width} THEN tokens
        WHEN is_sparse THEN error(format(${bad_sparse}, ${path}, number, ${width} - 1))
        ELSE error(format(${ragged}, ${path}, number, len(tokens), ${width}))
    END AS cells
    FROM filled
),
-- One list for each type, since an expression for each of many columns is slow to plan.
typed AS (SELECT ${lists} FROM checked)
SELECT ${columns} FROM typed
