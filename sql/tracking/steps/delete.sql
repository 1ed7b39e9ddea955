DELETE FROM ${store}.objects
WHERE table_id = ${table_id}
    AND object IN (SELECT unnest(__rough_take(${token}, 'deleted')) FROM ${store}.heads WHERE table_id = ${table_id})
