-- Streams what one of our tables holds of the source to a visit that lacks it.
(
    SELECT count(__rough_feed(id, '${part}', struct_pack(${columns}))) AS fed_${part}
    FROM ${store}.${part}, (SELECT visit['id'] AS id FROM __rough_opened WHERE visit['wants_log'])
    WHERE table_id = ${table_id}
)
