-- Format version 2. docs/storage.md describes it. All tracked tables of a database share these.
CREATE SCHEMA IF NOT EXISTS ${rough};

-- Every format has this table, so that an older duckrough can name the version that it lacks.
CREATE TABLE IF NOT EXISTS ${rough}.tracked_tables (
    table_id BIGINT NOT NULL,
    format_version INTEGER NOT NULL,
    table_name VARCHAR NOT NULL,
    options VARCHAR NOT NULL,
    state VARCHAR,
    problem VARCHAR
);

-- Triggers write to a schema of another name: beside a database called rough, `rough.x` is
-- ambiguous, and a trigger cannot know the name under which its own database is attached.
CREATE SCHEMA IF NOT EXISTS ${store};

CREATE TABLE IF NOT EXISTS ${store}.heads (
    table_id BIGINT NOT NULL,
    token BIGINT NOT NULL,
    last_rowid BIGINT,
    generation BIGINT NOT NULL,
    summary VARCHAR NOT NULL,
    problem VARCHAR
);

CREATE TABLE IF NOT EXISTS ${store}.log (
    table_id BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    page BIGINT NOT NULL,
    -- Floats do not compress.
    data BLOB NOT NULL USING COMPRESSION uncompressed
);

CREATE TABLE IF NOT EXISTS ${store}.history (table_id BIGINT NOT NULL, ${history_columns});
