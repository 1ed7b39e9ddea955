-- Streams what one of our tables holds of the source to an exchange, if `wanted` has a row.
(
    SELECT count(__rough_feed(id, '${part}', struct_pack(${columns}))) AS fed_${part}
    FROM ${store}.${table}, (${wanted})
    WHERE table_id = ${table_id}
)
