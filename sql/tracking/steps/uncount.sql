DELETE FROM ${store}.counts
WHERE table_id = ${table_id}
    AND object IN (SELECT unnest(__rough_take(${token}, 'uncounted')) FROM ${store}.heads WHERE table_id = ${table_id})
