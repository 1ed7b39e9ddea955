-- A scan under `WHERE (SELECT ...)` is skipped when that is false, so Python gets only what it
-- asks for. Each step takes the count of the one before, which makes it wait for that.
__rough_head AS MATERIALIZED (
    SELECT any_value(heads) AS head FROM ${store}.heads WHERE table_id = ${table_id}
),
__rough_opened AS MATERIALIZED (
    SELECT __rough_open('${purpose}', {
        'entry': (SELECT any_value(entry) FROM query_table(${entries}) AS entry WHERE table_id = ${table_id}),
        'head': head,
        'token': ${token},
        'hashing': version() || ${hashing},
        'names': names,
        'types': types,
        'size': size,
        'fingerprint': fingerprint
    }) AS visit
    FROM __rough_head, (${facts})
),
__rough_checked AS MATERIALIZED (
    SELECT visit['id'] AS id, __rough_wants_table(
        visit['id'],
        current_setting('threads'),
        (
            SELECT count(__rough_feed(
                (SELECT visit['id'] FROM __rough_opened), 'log', {'page': page, 'data': data}
            ))
            FROM ${store}.log
            WHERE (SELECT visit['wants_log'] FROM __rough_opened)
                AND table_id = ${table_id}
                AND generation = (SELECT head['generation'] FROM __rough_head)
        ) ${batch}
    ) AS wants_table
    FROM __rough_opened
),
__rough_visited AS MATERIALIZED (SELECT id AS __rough_visit, ${table} AS fed FROM __rough_checked),
