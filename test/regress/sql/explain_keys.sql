-- What EXPLAIN shows of the two nodes: their keys, conditions and hot keys.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE orders AS
SELECT id, CASE WHEN id % 10 < 6 THEN 7 WHEN id % 10 < 8 THEN NULL WHEN id % 20 = 8 THEN 8 ELSE id END AS shop,
       CASE WHEN id % 2 = 0 THEN 'it''s' ELSE 'r' || id END AS region
FROM generate_series(1, 4000) id;
CREATE TABLE shops AS SELECT id, CASE WHEN id % 4 = 0 THEN 8 ELSE id END AS shop FROM generate_series(1, 200) id;
ANALYZE orders, shops;
CALL use_mode('1 worker');

EXPLAIN (COSTS OFF) SELECT shop, count(*) FROM orders GROUP BY shop HAVING sum(id) > 9;
EXPLAIN (COSTS OFF) SELECT region, shop, count(DISTINCT id) FROM orders GROUP BY 1, 2;
EXPLAIN (COSTS OFF)
SELECT o.id FROM orders o LEFT JOIN shops s ON o.shop = s.shop AND o.id > s.id WHERE coalesce(s.id, 0) < o.id;

-- The threshold says which keys are hot, and salt_buckets how many salts each gets.
SET max_parallel_workers_per_gather = 0;
SET skewsalt.hot_threshold = 0.3;
SET skewsalt.salt_buckets = 6;
EXPLAIN (COSTS OFF, VERBOSE) SELECT shop, count(DISTINCT region) + 1 FROM orders GROUP BY shop;
SET skewsalt.hot_threshold = 0.1;
SET skewsalt.salt_buckets = 1;
EXPLAIN (COSTS OFF, VERBOSE) SELECT o.region, s.id + 1 FROM orders o JOIN shops s USING (shop);

-- A scan that the node reads in batches still counts its rows.
SELECT name, (node -> 'Actual Rows')::int, node -> 'Rows Removed by Filter'
FROM plan_nodes('SELECT shop FROM orders WHERE id > 1000 GROUP BY shop HAVING count(*) > 1', 'ANALYZE');

-- Counters are shown for a node that was stopped early, and not for one that never ran.
CREATE FUNCTION plan_in_format(format text, query text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(line, E'\n') FROM run_query(format('EXPLAIN (ANALYZE, VERBOSE, BUFFERS, FORMAT %s) %s', format, query)) line
$$;
SELECT format, clause, plan_in_format(format, 'SELECT region, sum(o.id * s.id) FROM orders o JOIN shops s USING (shop) GROUP BY 1 '
                                         || clause) ~ 'SaltedAggregate.*SaltedJoin.*Peak Memory Usage' AS has_counters
FROM unnest('{text, yaml}'::text[]) format, unnest('{"", LIMIT 1, LIMIT 0}'::text[]) clause
ORDER BY 1, 2;
DROP FUNCTION plan_in_format;
DROP TABLE orders, shops;
