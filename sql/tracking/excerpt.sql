-- Once Python has an INSERT's rows, it may pick the objects near them, and get only those whole.
-- Only one of the two ways is planned, so a process that has all stored rows pays little for this.
(
    WITH __rough_without_excerpt AS (FROM ${new}),
    __rough_with_excerpt AS (
        WITH ${offer}
        __rough_picks AS MATERIALIZED (
            SELECT id, unnest(__rough_picked(id, fed_candidates)) AS picked
            FROM __rough_offer_excerpt, ${candidates}
        )
        SELECT is_wanted::INTEGER + fed_picked_objects + fed_picked_counts AS fed_new
        FROM __rough_offer_excerpt, ${picked_objects}, ${picked_counts}
    )
    FROM query_table(if(__rough_tries_excerpt(${table_id}), '__rough_with_excerpt', '__rough_without_excerpt'))
)
