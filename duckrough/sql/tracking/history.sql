__rough_history AS (
    SELECT list(__rough_row ORDER BY batch) AS __rough_entries
    FROM query_table(${history}) AS __rough_row
    WHERE table_id = ${table_id}
),
