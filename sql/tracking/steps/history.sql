INSERT INTO ${store}.folds
SELECT ${table_id}, unnest(entry), unnest(answer)
FROM (
    SELECT unnest(__rough_new_history(${token})) AS entry, __rough_new_answer(${token}) AS answer
    FROM ${store}.heads
    WHERE table_id = ${table_id}
)
