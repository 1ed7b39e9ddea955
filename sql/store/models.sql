-- Format version 4. docs/storage.md describes it.
CREATE SCHEMA IF NOT EXISTS ${rough};
CREATE SCHEMA IF NOT EXISTS ${store};

-- With the key, of two fits of one name at one time only one commits.
CREATE TABLE IF NOT EXISTS ${store}.models (${columns}, revision BIGINT, checksum BIGINT, PRIMARY KEY (name));

CREATE TABLE IF NOT EXISTS ${store}.model_pages (
    revision BIGINT NOT NULL,
    page BIGINT NOT NULL,
    data BLOB NOT NULL USING COMPRESSION uncompressed
);
