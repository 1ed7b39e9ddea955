-- Once Python has an INSERT's rows, it may pick the objects near them, and get only those whole.
-- Only one of the two ways is planned, so a process that has all stored rows pays little for this.
__rough_without_excerpt AS (
    SELECT exchange['id'] AS id, exchange['wants_state'] AS wants_all_rows, fed_new AS fed
    FROM __rough_opened, ${new}
),
__rough_with_excerpt AS (
    WITH __rough_asked AS MATERIALIZED (
        SELECT id, __rough_wants_excerpt(id, current_setting('threads'), fed) AS wants_excerpt
        FROM __rough_without_excerpt
    ), __rough_picks AS MATERIALIZED (
        SELECT id, unnest(__rough_picked(id, fed_candidates)) AS picked FROM __rough_asked, ${candidates}
    )
    SELECT
        id,
        __rough_wants_all_rows(id, current_setting('threads'), fed_picked_objects, fed_picked_counts) AS wants_all_rows,
        fed_picked_counts AS fed
    FROM __rough_asked, ${picked_objects}, ${picked_counts}
),
__rough_batched AS MATERIALIZED (
    FROM query_table(if(__rough_tries_excerpt(${table_id}), '__rough_with_excerpt', '__rough_without_excerpt'))
),
