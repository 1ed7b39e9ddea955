DELETE FROM ${store}.${table}
WHERE table_id = ${table_id}
    AND ${key} IN (SELECT unnest(__rough_take(token, 'remove', '${table}')) FROM (${tokens}))
