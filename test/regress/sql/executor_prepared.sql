-- A generic plan is made once, and runs with other parameters, other settings and other data.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE jobs WITH (autovacuum_enabled = off) AS
SELECT id, CASE WHEN id % 10 < 8 THEN 1 ELSE id % 7 END AS queue, id * 41 % 997 AS size
FROM generate_series(1, 5000) id;
CREATE TABLE queues AS SELECT id AS queue, id * 3 AS weight FROM generate_series(1, 5) id;
ANALYZE jobs, queues;

SELECT $$SELECT queue, count(DISTINCT size % $1), sum(id * weight), percentile_disc($2) WITHIN GROUP (ORDER BY size)
         FROM jobs LEFT JOIN queues USING (queue) WHERE id > $1
         GROUP BY queue ORDER BY 3 DESC, 1 LIMIT $3$$ AS query \gset
SET plan_cache_mode = force_generic_plan;

-- Each statement keeps the plan of its first use.  Changing skewsalt.enabled would replan both.
SELECT regexp_replace(:'query', 'SELECT', 'SELECT /*+ NO_SKEW */') AS core_query \gset
PREPARE core (int, float8, int) AS :core_query;
SELECT salted_nodes('EXECUTE core (1, 0, 1)');
CALL use_mode('4 workers');
PREPARE salted (int, float8, int) AS :query;
SELECT string_agg(name, ', ') FROM plan_nodes('EXECUTE salted (1, 0, 1)') WHERE name ~ 'Salted';
SELECT bool_or(name ~ 'Gather') FROM plan_nodes('EXECUTE salted (1, 0, 1)');

CREATE FUNCTION compare(arguments text, OUT same bool, OUT row_count bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE expected (a, b, c, d) AS EXECUTE core (%s)', arguments);
    EXECUTE format('CREATE TABLE actual (a, b, c, d) AS EXECUTE salted (%s)', arguments);
    SELECT count(*), array_agg(a::text ORDER BY a::text) IS NOT DISTINCT FROM
                     (SELECT array_agg(e::text ORDER BY e::text) FROM expected e)
    INTO row_count, same FROM actual a (a1, b, c, d);
    DROP TABLE expected, actual;
END $$;

SELECT arguments, compare(arguments)
FROM unnest(ARRAY['100, 0.5, 10', '4000, 0.99, 4', '7, NULL, NULL', '9000, 1, 1', 'NULL, 0, 1']) arguments;

-- Settings that the executor reads may differ from the planner's.
SELECT setting, compare('100, 0.5, 10')
FROM unnest(ARRAY['{"max_parallel_workers": 0}', '{"parallel_leader_participation": "off"}', '{"max_parallel_workers": 1}',
                  '{"work_mem": "64kB"}', '{"skewsalt.salt_buckets": 1}', '{"skewsalt.adaptive": "off"}']::jsonb[])
     setting, swap_settings(setting);

-- The plan's hot key goes, and another comes.
UPDATE jobs SET queue = 4 WHERE queue = 1;
SELECT compare('100, 0.5, 10');
SELECT salted_nodes('EXECUTE core (1, 0, 1)') AS core, salted_nodes('EXECUTE salted (1, 0, 1)') AS salted;

DROP FUNCTION compare;
DROP TABLE jobs, queues;
