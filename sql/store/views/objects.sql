-- Counts on no attribute are stored as 0, since every write would change them all. All objects
-- are then neighbours. Classes are told apart by their bytes, whatever the client's collation.
SELECT
    table_name AS source,
    key,
    decision,
    layer::BIGINT AS layer,
    if(n = 0, size, n)::BIGINT AS neighbors,
    if(n = 0, class_size, s)::BIGINT AS same_class,
    if(n = 0, size - class_size, e)::BIGINT AS entropy_term,
    reduct_layer::BIGINT AS reduct_layer,
    if(reduct_n = 0, size, reduct_n)::BIGINT AS reduct_neighbors,
    if(reduct_n = 0, class_size, reduct_s)::BIGINT AS reduct_same_class,
    if(reduct_n = 0, size - class_size, reduct_e)::BIGINT AS reduct_entropy_term
FROM tracked_tables
JOIN (SELECT *, encode(decision) AS class FROM __rough.objects) USING (table_id)
JOIN (
    SELECT
        table_id, object, max(reduct_layer) AS reduct_layer,
        sum(neighbors) AS n, sum(same_class) AS s, sum(entropy_term) AS e,
        sum(reduct_neighbors) AS reduct_n, sum(reduct_same_class) AS reduct_s,
        sum(reduct_entropy_term) AS reduct_e
    FROM __rough.counts
    GROUP BY table_id, object
) USING (table_id, object)
JOIN (
    SELECT
        table_id, encode(decision) AS class, count(*) AS class_size,
        sum(count(*)) OVER (PARTITION BY table_id) AS size
    FROM __rough.objects
    WHERE decision IS NOT NULL
    GROUP BY table_id, class
) USING (table_id, class)
