-- Format version 1. docs/storage.md describes it. All tracked tables of a database share these.
CREATE SCHEMA IF NOT EXISTS ${rough};

-- Every fold updates its table's row here, so that two concurrent folds conflict.
CREATE TABLE IF NOT EXISTS ${rough}.tracked_tables (
    table_id BIGINT NOT NULL,
    format_version INTEGER NOT NULL,
    table_name VARCHAR NOT NULL,
    options VARCHAR NOT NULL,
    state VARCHAR,
    problem VARCHAR
);

CREATE TABLE IF NOT EXISTS ${rough}.tracked_objects (
    table_id BIGINT NOT NULL,
    object_id BIGINT NOT NULL,
    key VARCHAR,
    decision VARCHAR NOT NULL,
    -- Floats do not compress, and every fold reads them all.
    point BLOB NOT NULL USING COMPRESSION uncompressed,
    layer INTEGER,
    neighbors INTEGER NOT NULL,
    same_class INTEGER NOT NULL,
    reduct_layer INTEGER,
    reduct_neighbors INTEGER NOT NULL,
    reduct_same_class INTEGER NOT NULL,
    entropy_term INTEGER AS (neighbors - same_class),
    reduct_entropy_term INTEGER AS (reduct_neighbors - reduct_same_class)
);

CREATE TABLE IF NOT EXISTS ${rough}.tracked_history (
    table_id BIGINT NOT NULL,
    batch BIGINT NOT NULL,
    folded_at TIMESTAMP NOT NULL,
    inserted BIGINT NOT NULL,
    deleted BIGINT NOT NULL,
    objects BIGINT NOT NULL,
    action VARCHAR NOT NULL,
    attributes VARCHAR[] NOT NULL,
    added VARCHAR[] NOT NULL,
    removed VARCHAR[] NOT NULL,
    score DOUBLE NOT NULL,
    full_score DOUBLE NOT NULL,
    seconds DOUBLE NOT NULL
);

-- A trigger runs one statement, so a fold's result waits here for the next triggers.
-- It is empty between statements.
CREATE TABLE IF NOT EXISTS ${rough}.tracked_changes (${change_columns});
