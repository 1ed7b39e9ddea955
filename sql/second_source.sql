-- The source that an option such as `new` names, as one value.
__rough_second_source AS MATERIALIZED (
    WITH __rough_no_source AS (SELECT 1 AS __rough_nothing WHERE false),
    ${inputs}
    __rough_packed AS (SELECT ${request} AS __rough_second FROM ${tables})
    FROM __rough_packed
),
