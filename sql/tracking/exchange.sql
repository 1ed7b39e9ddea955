-- Tells Python the facts, and gives the number of the exchange.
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
    }) AS id
    FROM
        (SELECT any_value(heads) AS head FROM ${store}.heads WHERE table_id = ${table_id}),
        (SELECT any_value(one) AS entry FROM query_table(${entries}) AS one WHERE table_id = ${table_id}),
        (${facts})
),
