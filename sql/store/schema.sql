-- Format version 4. docs/storage.md describes it. All tracked sources and models of a database share these.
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

-- It has no list column, since DuckDB updates such a row by deleting and inserting it.
CREATE TABLE IF NOT EXISTS ${store}.heads (
    table_id BIGINT NOT NULL,
    token BIGINT NOT NULL,
    last_rowid BIGINT,
    generation BIGINT NOT NULL,
    summary VARCHAR NOT NULL,
    problem VARCHAR
);

CREATE TABLE IF NOT EXISTS ${store}.folds (table_id BIGINT NOT NULL, ${history_columns});

-- Keys, hashes and scaled numbers compress little, and trying would slow each checkpoint.
CREATE TABLE IF NOT EXISTS ${store}.objects (
    table_id BIGINT NOT NULL,
    object BIGINT NOT NULL,
    key VARCHAR USING COMPRESSION uncompressed,
    decision VARCHAR,
    layer INTEGER,
    digest UBIGINT NOT NULL USING COMPRESSION uncompressed,
    identity UBIGINT NOT NULL USING COMPRESSION uncompressed,
    numbers DOUBLE[] NOT NULL USING COMPRESSION uncompressed,
    categories VARCHAR[] NOT NULL
);

-- An object's counts are the sums of its rows here. Only the first of them has the layer.
CREATE TABLE IF NOT EXISTS ${store}.counts (
    table_id BIGINT NOT NULL,
    object BIGINT NOT NULL,
    reduct_layer INTEGER,
    neighbors INTEGER NOT NULL,
    same_class INTEGER NOT NULL,
    entropy_term INTEGER NOT NULL,
    reduct_neighbors INTEGER NOT NULL,
    reduct_same_class INTEGER NOT NULL,
    reduct_entropy_term INTEGER NOT NULL
);

-- With the key, of two fits of one name at one time only one commits.
CREATE TABLE IF NOT EXISTS ${store}.models (${model_columns}, revision BIGINT, checksum BIGINT, PRIMARY KEY (name));

-- The generation of a value's pages is the revision in its model's row or its source's manifest.
CREATE TABLE IF NOT EXISTS ${store}.pages (
    table_id BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    page BIGINT NOT NULL,
    data BLOB NOT NULL USING COMPRESSION uncompressed
);
