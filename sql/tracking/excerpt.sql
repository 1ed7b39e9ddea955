-- Once Python has an INSERT's rows, it may pick the objects near them, and get only their counts.
-- Only one of the two ways is planned, so a process that has all stored rows pays nothing for this.
__rough_without_excerpt AS (
    SELECT exchange['id'] AS id, exchange['wants_log'] AS wants_all_rows, fed_new FROM __rough_opened, ${new}
),
__rough_with_excerpt AS (
    WITH __rough_asked AS MATERIALIZED (
        SELECT id, __rough_wants_excerpt(id, current_setting('threads'), fed_new) AS wants_excerpt
        FROM __rough_without_excerpt
    )
    SELECT id, __rough_wants_all_rows(id, current_setting('threads'), fed_counts) AS wants_all_rows, fed_counts AS fed_new
    FROM __rough_asked, (
        SELECT count(__rough_feed(id, 'picked_counts', struct_pack(${columns}))) AS fed_counts
        FROM ${store}.counts
        JOIN (SELECT id, unnest(__rough_picked(id, fed_candidates)) AS object FROM __rough_asked, ${candidates})
            USING (object)
        WHERE table_id = ${table_id}
    )
),
__rough_batched AS MATERIALIZED (
    FROM query_table(if(__rough_tries_excerpt(${table_id}), '__rough_with_excerpt', '__rough_without_excerpt'))
),
