-- advise() and profile() on an application's schema: partitions, parameters and stored results.
LOAD 'skewsalt';
SET session_preload_libraries = skewsalt;
\pset tuples_only on
\pset format unaligned
CREATE TABLE tenants AS SELECT i AS id, 'tenant ' || i AS name FROM generate_series(1, 5000) i;
CREATE TABLE events (tenant int, month int, user_id int) PARTITION BY LIST (month);
CREATE TABLE events_0 PARTITION OF events FOR VALUES IN (0);
CREATE TABLE events_later PARTITION OF events FOR VALUES IN (1, 2) PARTITION BY LIST (month);
CREATE TABLE events_1 PARTITION OF events_later FOR VALUES IN (1);
CREATE TABLE events_2 PARTITION OF events_later FOR VALUES IN (2);
INSERT INTO events SELECT CASE WHEN i % 2 = 0 THEN 1 ELSE i % 5000 END, i % 3, i FROM generate_series(1, 42000) i;
CREATE INDEX ON events (tenant);
VACUUM ANALYZE tenants, events;
CREATE MATERIALIZED VIEW totals AS SELECT tenant, count(DISTINCT user_id) FROM events GROUP BY 1 WITH NO DATA;

CREATE FUNCTION why(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' | ', operation, relations, CASE WHEN salted THEN node END, top_value, reason)
    FROM skewsalt.advise(query)
$$;

-- Parameters: the generic plan, or the plan for their values.
\set one_tenant 'SELECT count(DISTINCT user_id) FROM events WHERE tenant = $1 AND month <> $2'
SELECT reason FROM skewsalt.advise(:'one_tenant', '{77, 5}');
SELECT salted FROM skewsalt.advise(:'one_tenant', '{1, 5}');
SELECT operation FROM skewsalt.advise(:'one_tenant');
-- The generic plan may serve the largest tenant, so its input must not be called small.
SELECT salted OR reason = 'average key'
FROM unnest(ARRAY['count(DISTINCT user_id)', 'rank() OVER (ORDER BY user_id)']) output,
     skewsalt.advise(format('SELECT %s FROM events WHERE tenant = $1', output))
WHERE operation <> 'query';
SELECT skewsalt.advise(:'one_tenant', '{1}');
SELECT skewsalt.advise('SELECT $2::int');

-- Statements that store a query's rows store none.
SET max_parallel_workers_per_gather = 0;
SELECT why('CREATE TABLE copied AS SELECT tenant, count(DISTINCT user_id) FROM events GROUP BY 1');
SELECT why('SELECT DISTINCT tenant INTO copied FROM events');
SELECT why('refresh materialized view concurrently "totals";');
SELECT to_regclass('copied') IS NULL, relispopulated FROM pg_class WHERE oid = 'totals'::regclass;
SELECT skewsalt.advise('REFRESH MATERIALIZED VIEW events');
PREPARE listing AS TABLE events;
SELECT skewsalt.advise('CREATE TABLE copied AS EXECUTE listing');
SET ROLE pg_read_all_data;
SELECT skewsalt.advise('REFRESH MATERIALIZED VIEW totals');
RESET ROLE;

-- A loop that can change its method is one join.  A profile leaves out the method that it never needed.
CREATE TABLE visits AS SELECT 1 + i * 7 % 42000 AS user_id FROM generate_series(1, 42000) i;
CREATE INDEX ON visits (user_id);
ANALYZE visits;
\set by_tenant 'SELECT v.user_id FROM events e JOIN visits v USING (user_id) WHERE e.tenant = (SELECT 77)'
SELECT why(:'by_tenant');
SELECT string_agg(node, ', ' ORDER BY node_id) FROM skewsalt.profile(:'by_tenant') WHERE node ~ 'Join|Loop';
-- One that cannot gets its advice once, not for each partition.
SET skewsalt.enable_join = off;
SELECT why('SELECT user_id FROM events e JOIN tenants t ON t.id = e.tenant WHERE t.id < 3');
RESET skewsalt.enable_join;

-- A subquery that looks up a hot key, with and without its cache.
\set correlated 'SELECT (SELECT max(user_id) FROM events WHERE tenant = t.id) FROM tenants t'
\set lateral 'SELECT * FROM tenants t, LATERAL (SELECT max(user_id) FROM events WHERE tenant = t.id) s'
SELECT line FROM unnest(ARRAY[:'correlated', :'lateral']) query, why(query) line WHERE line ~ '^lookup';
SET skewsalt.enable_subquery = off;
SELECT line FROM unnest(ARRAY[:'correlated', :'lateral']) query, why(query) line WHERE line ~ '^lookup';

-- A window function that core computes, over our sort and over its own.
\set window 'SELECT sum(user_id::float8) OVER (PARTITION BY tenant ORDER BY user_id) FROM events'
SET skewsalt.force = on;
SELECT why(:'window');
SET skewsalt.enable_window = off;
SELECT why(:'window');
RESET skewsalt.force;

-- A salted node that could have had workers says why it has none.
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 1e6;
SELECT why('SELECT tenant, count(DISTINCT user_id) FROM events GROUP BY 1');
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 1000;
SELECT why('SELECT tenant, count(DISTINCT user_id) FROM events GROUP BY 1');
SET parallel_tuple_cost = 0;
SELECT why('SELECT tenant, count(DISTINCT user_id) FROM events GROUP BY 1');

-- Partitions are folded, with their own joins and groupings, but the branches of a UNION ALL are not.
CREATE FUNCTION work(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' | ', node, count(*), sum(rows)) FROM skewsalt.profile(query) GROUP BY node_id, node ORDER BY node_id
$$;
SET max_parallel_workers_per_gather = 0;
SELECT work('SELECT DISTINCT tenant FROM events');
SET skewsalt.enabled = off;
SELECT work('SELECT month FROM events e UNION ALL SELECT month FROM events e WHERE month > 0');
SET enable_partitionwise_join = on;
SET enable_partitionwise_aggregate = on;
\set by_month 'SELECT month, count(*) FROM events a JOIN events b USING (month, user_id) GROUP BY 1'
SELECT count(*) FROM plan_nodes(:'by_month') WHERE name = 'Hash Join';
SELECT work(:'by_month');
SELECT why(:'by_month');

DROP MATERIALIZED VIEW totals;
DROP TABLE tenants, events, visits;
DROP FUNCTION why, work;
