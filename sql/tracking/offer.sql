-- Asks whether Python wants some rows. If not, their scan joins no row, and so ends at once.
-- It passes on the counts of the earlier scans only to wait for them.
__rough_offer_${offer} AS MATERIALIZED (
    SELECT id, __rough_wants(id, '${offer}', current_setting('threads'), ${awaited}) AS is_wanted
    FROM ${earlier}
),
