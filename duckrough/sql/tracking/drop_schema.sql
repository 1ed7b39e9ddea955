DROP TABLE ${rough}.tracked_changes;
DROP TABLE ${rough}.tracked_history;
DROP TABLE ${rough}.tracked_objects;
DROP TABLE ${rough}.tracked_tables;
