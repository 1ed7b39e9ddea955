-- Hands the inputs to Python as a job, and gives back the job's rows.
WITH RECURSIVE
${inputs}
__rough_started AS MATERIALIZED (
    SELECT __rough_start(
        '${function}', __rough_database(), current_setting('threads'), ${request}
    ) AS __rough_job
    FROM ${tables}
),
-- DuckDB cannot interrupt a running UDF, so the job runs on a thread and this loop polls it.
__rough_polls(__rough_job, __rough_done) AS (
    SELECT __rough_job, __rough_job['done'] FROM __rough_started
    UNION ALL
    SELECT __rough_job, __rough_wait(__rough_job['id']) FROM __rough_polls WHERE NOT __rough_done
),
__rough_finished AS MATERIALIZED (
    SELECT __rough_result_${function}(__rough_job['id'], __rough_job['slot']) AS __rough_outcome
    FROM __rough_polls
    WHERE __rough_done
)
-- An error comes back as a value, because DuckDB adds a traceback to one that a UDF raises.
SELECT unnest(
    CASE
        WHEN __rough_outcome['error'] IS NULL THEN __rough_outcome['rows']
        ELSE error(__rough_outcome['error'])
    END,
    max_depth := 2
)
FROM __rough_finished
