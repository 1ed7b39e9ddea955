-- Streams rows to an exchange, if `wanted` has a row.
(
    SELECT count(__rough_feed(id, '${part}', {
        'position': position, 'digest': digest, 'identity': ${identity}, 'row': cells
    })) AS fed_${part}
    FROM (SELECT *, row_number() OVER () AS position FROM ${hashed}, ${wanted})
)
