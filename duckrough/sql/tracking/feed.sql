-- Streams rows to a visit.
(
    SELECT count(__rough_feed((${visit}), '${part}', {
        'position': position, 'digest': digest, 'identity': ${identity}, 'row': cells
    }))
    FROM (SELECT *, row_number() OVER () AS position FROM ${hashed})
)
