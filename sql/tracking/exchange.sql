-- A join with no rows ends its scan at once, so Python gets only what it asks for.
-- Each step takes the count of the one before, which makes it wait for that.
__rough_opened AS MATERIALIZED (
    SELECT __rough_open_exchange('${purpose}', {
        'entry': entry,
        'head': head,
        'token': ${token},
        'hashing': version() || ${hashing},
        'names': names,
        'types': types,
        'places': places,
        'size': size,
        'fingerprint': fingerprint
    }) AS exchange
    FROM
        (SELECT any_value(heads) AS head FROM ${store}.heads WHERE table_id = ${table_id}),
        (SELECT any_value(one) AS entry FROM query_table(${entries}) AS one WHERE table_id = ${table_id}),
        (${facts})
),
${excerpt}
__rough_checked AS MATERIALIZED (
    SELECT exchange['id'] AS id, __rough_wants_table(id, current_setting('threads'), ${counts}) AS wants_table
    FROM __rough_opened, ${feeds}
),
