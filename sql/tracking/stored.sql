-- Streams what one of our tables holds of the source to an exchange that lacks it.
(
    SELECT count(__rough_feed(id, '${part}', struct_pack(${columns}))) AS fed_${part}
    FROM ${store}.${part}, (SELECT exchange['id'] AS id FROM __rough_opened WHERE exchange['wants_log'])
    WHERE table_id = ${table_id}
)
