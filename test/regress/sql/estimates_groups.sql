-- The groups of expressions, and the grouping above an unknown key.
LOAD 'skewsalt';
SET max_parallel_workers_per_gather = 0;
SET timezone = 'UTC';
CREATE TABLE visits AS
SELECT i AS id, timestamptz '2025-01-01' + i * interval '1 hour' AS at, i / 7.0 AS price, i % 3 AS kind,
       CASE WHEN i % 2 = 0 THEN 1 ELSE i % 2000 END AS tenant, i % 2000 AS page
FROM generate_series(1, 20000) i;
CREATE INDEX ON visits (tenant);
CREATE INDEX ON visits (page);
ANALYZE visits;

CREATE FUNCTION groups_of(keys text, OUT actual bigint, OUT estimated numeric) LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT count(*) FROM visits GROUP BY %s', keys);
BEGIN
    EXECUTE format('SELECT count(*) FROM (%s) q', query) INTO actual;
    estimated := node -> 'Plan Rows' FROM plan_nodes(query, 'COSTS') WHERE name = 'SaltedAggregate';
END $$ SET skewsalt.force = on;
SELECT keys, groups_of.* FROM unnest(ARRAY[
    $$date_trunc('day', at)$$, $$date_trunc('Months', at AT TIME ZONE 'Asia/Tokyo')$$, $$date_trunc('week', at), kind$$,
    $$at::date$$, $$date_trunc('quarter', at)::date::text$$, $$date_bin('10 days', at, '2025-01-01')$$,
    $$extract(year FROM at)$$, $$extract(dow FROM at), date_part('hour', at)$$, $$to_char(at, 'YYYY-MM')$$,
    $$id % 16$$, $$id / 1000$$, $$floor(price / 100)$$, $$width_bucket(price, 0, 3000, 10)$$,
    $$CASE WHEN price < 10 THEN 'low' WHEN price < 99 THEN 'mid' ELSE 'high' END$$,
    -- Nothing bounds these.
    $$date_trunc('microseconds', at)$$, $$to_char(at, 'YYYY-MM-DD HH24:MI:SS')$$, $$id + kind$$, $$100000000 / id::float8$$
]) keys, groups_of(keys);
SET skewsalt.enable_estimates = off;
SELECT * FROM groups_of($$date_trunc('day', at)$$);
RESET skewsalt.enable_estimates;

-- Planning leaves these errors to the executor.
SELECT salted_nodes(format('SELECT count(*) FROM visits GROUP BY %s', keys)) IS NOT NULL AS planned
FROM unnest(ARRAY[$$date_trunc('fortnight', at)$$, $$date_trunc('', at)$$, 'id / 0', 'id % 0']) keys;

-- Both parameters are expected to select a few rows, but a tenant may have half the table.
SET plan_cache_mode = force_generic_plan;
PREPARE by_tenant AS SELECT kind, count(DISTINCT id) FROM visits WHERE tenant = $1 GROUP BY kind;
PREPARE by_page AS SELECT kind, count(DISTINCT id) FROM visits WHERE page = $1 GROUP BY kind;
SELECT salted_nodes('EXECUTE by_tenant(1)') AS by_tenant, salted_nodes('EXECUTE by_page(1)') AS by_page;

DROP FUNCTION groups_of;
DROP TABLE visits;
