-- Rows with the digests of hashed.sql, by a column plan that is known only when the query runs.
-- Arrow does not keep how DuckDB spells every type, so some cells come with their text.
(
    SELECT
        __rough_digest(
            (SELECT __rough_plan FROM __rough_entry),
            ${row},
            struct_pack(UNPACK(
                if(regexp_full_match(typeof(COLUMNS(*)), ${hashes_well}), NULL, COLUMNS(*)::VARCHAR)
            ))
        ) AS digest
        ${more}
    FROM (SELECT *, NULL::BOOLEAN AS __rough_nothing FROM ${rows})
)
