-- The statements that follow a fold's INSERT INTO tracked_changes, as triggers or in turn.
MERGE INTO ${rough}.tracked_objects AS stored
USING (SELECT * FROM ${rough}.tracked_changes WHERE change <> 'summary') AS changed
ON stored.table_id = ${table_id} AND stored.object_id = changed.object_id
WHEN MATCHED AND changed.change = 'delete' THEN DELETE
WHEN MATCHED THEN UPDATE SET
    neighbors = changed.neighbors,
    same_class = changed.same_class,
    reduct_layer = changed.reduct_layer,
    reduct_neighbors = changed.reduct_neighbors,
    reduct_same_class = changed.reduct_same_class
WHEN NOT MATCHED THEN INSERT (
    table_id, object_id, key, decision, point,
    layer, neighbors, same_class, reduct_layer, reduct_neighbors, reduct_same_class
) VALUES (
    ${table_id}, changed.object_id, changed.key, changed.decision, changed.point,
    changed.layer, changed.neighbors, changed.same_class,
    changed.reduct_layer, changed.reduct_neighbors, changed.reduct_same_class
);

INSERT INTO ${rough}.tracked_history
SELECT ${table_id}, unnest(entry) FROM ${rough}.tracked_changes WHERE entry IS NOT NULL;

UPDATE ${rough}.tracked_tables AS tracked
SET state = changed.state, problem = changed.problem
FROM ${rough}.tracked_changes AS changed
WHERE tracked.table_id = ${table_id} AND changed.change = 'summary';

DELETE FROM ${rough}.tracked_changes;
