-- Rows with their digests. `__rough_nothing` keeps any set of columns from being empty.
-- The outer hash mixes in the last term, which DuckDB only XORs.
(
    SELECT *, hash(hash(by_value, by_text)) AS digest
    FROM (
        SELECT hash(UNPACK(${by_value})) AS by_value, hash(UNPACK(encode(${by_text}::VARCHAR))) AS by_text ${more}
        FROM (SELECT *, NULL::BOOLEAN AS __rough_nothing FROM ${rows})
    )
)
