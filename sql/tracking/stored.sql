-- Streams what one of our tables holds of the source to an exchange, as far as it joins `wanted`.
(
    SELECT count(__rough_feed(id, '${part}', struct_pack(${columns}))) AS fed_${part}
    FROM ${store}.${table} ${wanted}
    WHERE table_id = ${table_id}
)
