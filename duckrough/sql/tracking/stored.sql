-- What is stored for one tracked table, as one row.
__rough_entry AS MATERIALIZED (
    SELECT any_value(__rough_row) AS __rough_tracked
    FROM query_table(${tables}) AS __rough_row
    WHERE ${is_this_table}
),
__rough_stored AS (
    SELECT ${hold}(list(struct_pack(
        object_id, "key", point,
        layer, neighbors, same_class,
        reduct_layer, reduct_neighbors, reduct_same_class
    ))) AS __rough_objects
    FROM query_table(${objects})
    WHERE table_id = ${table_id}
),
