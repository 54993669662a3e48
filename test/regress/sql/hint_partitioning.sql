-- COALESCE, and the hints that pass a block's rows through a SaltedExchange.
LOAD 'skewsalt';
CREATE SCHEMA hint_partitioning;
SET search_path = hint_partitioning, public;

CREATE TABLE t AS
SELECT i AS id, CASE WHEN i % 10 < 8 THEN 7 ELSE nullif(i % 997, 0) END AS k, md5(i::text) AS s, i % 3 AS g
FROM generate_series(1, 20000) i;
CREATE TABLE d AS SELECT i AS k, i % 2 AS odd FROM generate_series(1, 20) i;
ALTER TABLE t SET (parallel_workers = 4);
ANALYZE t, d;

CREATE FUNCTION sizes(query text) RETURNS int[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT jsonb_array_elements_text(analyzed_node(query, 'SaltedExchange') -> 'Partition Rows')::int)
$$;
CREATE FUNCTION spread(query text, OUT partitions bigint, OUT total bigint, OUT fewest int, OUT most int)
LANGUAGE sql AS $$
    SELECT count(*), sum(size), min(size), max(size) FROM unnest(sizes(query)) AS size
$$;
CREATE FUNCTION workers(query text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(node ->> 'Workers Planned', ', '), 'none') FROM plan_nodes(query)
$$;

-- Plans
EXPLAIN (COSTS OFF) SELECT /*+ REPARTITION(4) */ * FROM t;
EXPLAIN (COSTS OFF) SELECT /*+ REPARTITION(k, s) */ * FROM t;
EXPLAIN (COSTS OFF) SELECT /*+ REPARTITION(4, t.k) */ id FROM t ORDER BY s;
EXPLAIN (COSTS OFF) SELECT /*+ REPARTITION_BY_RANGE(4, twice) */ id * 2 AS twice FROM t LIMIT 5;
EXPLAIN (COSTS OFF) SELECT /*+ REBALANCE(4, k) */ * FROM t;

-- Every form gives the same rows, with and without workers and memory.
SELECT hint, same_rows(format('SELECT /*+ %s */ * FROM t WHERE id < 6000', hint), 'SaltedExchange')
FROM unnest(ARRAY['REPARTITION(1)', 'REPARTITION(4096)', 'REPARTITION(k)', 'REPARTITION(5, s, g)',
                  'REPARTITION_BY_RANGE(k)', 'REPARTITION_BY_RANGE(5, g, s)']) AS hint;
BEGIN;
CREATE OR REPLACE TEMP VIEW test_modes AS SELECT * FROM public.test_modes WHERE name !~ 'adaptive';
SET LOCAL skewsalt.split_min_size = 0;
SELECT hint, same_rows(format('SELECT /*+ %s */ * FROM t WHERE id < 6000', hint), 'SaltedExchange')
FROM unnest(ARRAY['REBALANCE', 'REBALANCE(5)', 'REBALANCE(k)', 'REBALANCE(8, k, g)']) AS hint;
ROLLBACK;

-- Blocks of every shape
SELECT same_rows(query, 'SaltedExchange'), query
FROM unnest(ARRAY[
    'SELECT /*+ REPARTITION(3) */ FROM t WHERE id < 3000',
    'SELECT /*+ REPARTITION_BY_RANGE(3, k) */ * FROM t WHERE id < 0',
    'SELECT /*+ REPARTITION(3, one) */ 1 AS one',
    'SELECT /*+ REPARTITION(3, t.k) */ k AS key, count(*) FROM t GROUP BY k',
    'SELECT /*+ REPARTITION(3, k) */ count(*) FROM t GROUP BY k',
    'SELECT /*+ REPARTITION(3, g) */ g, sum(id) FROM t GROUP BY ROLLUP (g) ORDER BY g',
    'SELECT /*+ REPARTITION(3, g) */ DISTINCT g FROM t',
    'SELECT /*+ REPARTITION(3, k) */ DISTINCT ON (odd) odd, k FROM d ORDER BY odd, k DESC',
    'SELECT /*+ REPARTITION(3, odd) */ k FROM d INTERSECT SELECT /*+ REPARTITION(3, s) */ k FROM t',
    'SELECT /*+ REPARTITION(3, r) */ rank() OVER (ORDER BY odd) r FROM d',
    'SELECT /*+ REPARTITION(3, n) */ generate_series(1, k) n FROM d ORDER BY k',
    'SELECT /*+ REPARTITION(3, k) */ id FROM t JOIN d USING (k) WHERE id < 3000',
    'SELECT /*+ REPARTITION(3) */ id FROM t ORDER BY s LIMIT 10 OFFSET 3',
    'SELECT /*+ REPARTITION(3) */ d, ROW(k, odd) FROM d',
    'SELECT /*+ REPARTITION_BY_RANGE(3, big) */ repeat(s, 2000) big FROM t WHERE id < 20',
    'SELECT sum(id) FROM (SELECT /*+ REPARTITION(3, k) */ * FROM t) s WHERE g = 1',
    'SELECT /*+ REPARTITION(2) */ id FROM (SELECT /*+ REPARTITION(3, k) */ * FROM t WHERE id < 3000) s',
    'SELECT k FROM d UNION ALL SELECT /*+ REPARTITION(3, g) */ id FROM t WHERE id < 3000',
    'SELECT k, (SELECT sum(k) FROM (SELECT /*+ REPARTITION_BY_RANGE(2, k) */ k FROM d WHERE k < o.k) s) FROM d o',
    'WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT /*+ REPARTITION(2) */ n + 1 FROM r WHERE n < 9) TABLE r'
    ]) AS query;

-- Output columns stay distinct, and EXPLAIN can print them.
CREATE SEQUENCE counter;
SELECT /*+ REPARTITION(1) */ nextval('counter') AS a, nextval('counter') AS b FROM d WHERE k < 3;
SELECT count(*) > 0 AS printed
FROM plan_nodes('SELECT /*+ REPARTITION(r, c) */ rank() OVER (ORDER BY k) r,
                        (SELECT count(*) FROM t WHERE t.k = d.k) c FROM d', 'VERBOSE')
WHERE jsonb_array_length(node -> 'Partition Key') = 2;
SELECT count(*) > 0 AS printed
FROM plan_nodes('SELECT (r).f2 FROM (SELECT /*+ REPARTITION(2) */ ROW(k, odd) r FROM d) s', 'VERBOSE');

-- Sizes
SELECT sizes('SELECT /*+ REPARTITION(7) */ * FROM t');
SELECT partitions, total, most >= 16000 AS hot_key_is_whole FROM spread('SELECT /*+ REPARTITION(8, k) */ * FROM t');
SELECT sizes('SELECT /*+ REPARTITION_BY_RANGE(4, k) */ * FROM d');
SELECT partitions, total, fewest > 4500 AND most < 5500 AS even
FROM spread('SELECT /*+ REPARTITION_BY_RANGE(4, s) */ * FROM t');

-- A hot key has a range to itself, and the others share the rest.
SELECT sizes('SELECT /*+ REPARTITION_BY_RANGE(4, v) */ greatest(k, 14) v FROM d');

-- A serial node emits partition after partition: equal keys are together, and ranges ascend.
SELECT count(*) FILTER (WHERE g <> previous) AS changes_of_key
FROM (SELECT g, lag(g) OVER () AS previous FROM (SELECT /*+ REPARTITION(4096, g) */ g FROM t) s) s;
SELECT array_agg(v) FROM (SELECT /*+ REPARTITION_BY_RANGE(5, v) */ nullif(k * 3 % 5, 0) v FROM d WHERE k <= 5) s;
SELECT most FROM spread('SELECT /*+ REPARTITION(64, v) */ v FROM unnest(ARRAY[1.0, 1.00, 1]) v');

-- REBALANCE splits the hot key's partition, and merges the small ones.
\set rebalanced 'SELECT /*+ REBALANCE(20, k) */ * FROM t'
SET skewsalt.split_min_size = '1kB';
SELECT partitions BETWEEN 20 AND 24 AS about_n, total, most <= 1000 AS split FROM spread(:'rebalanced');
SELECT count(*) <= 1 AS merged FROM unnest(sizes(:'rebalanced')) AS size WHERE size < 400;
SELECT analyzed_node(:'rebalanced', 'SaltedExchange') -> 'Splits' AS splits;
RESET skewsalt.split_min_size;
SELECT sizes(:'rebalanced') AS below_the_minimum_size;
SET skewsalt.adaptive = off;
SELECT salted_nodes(:'rebalanced');
RESET skewsalt.adaptive;

-- EXPLAIN ANALYZE lists a few sizes, and sums up many.
SELECT line FROM unnest('{3, 20}'::int[]) AS n,
     run_query(format('EXPLAIN ANALYZE SELECT /*+ REPARTITION(%s) */ * FROM t', n)) AS line
WHERE line ~ 'Partition';

-- Memory is bounded.
SET work_mem = '1MB';
SELECT hint, (node -> 'Disk Usage')::int > 0 AS spilled, node -> 'Peak Memory Usage' <= node -> 'Memory Budget' AS bounded
FROM unnest(ARRAY['REPARTITION(8, k)', 'REPARTITION_BY_RANGE(8, wide)', 'REBALANCE(k)']) AS hint,
     analyzed_node(format('SELECT /*+ %s */ k, repeat(s, 20) wide FROM t', hint), 'SaltedExchange') AS node;
RESET work_mem;

-- Cursors, and blocks that cannot have an exchange
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT /*+ REPARTITION_BY_RANGE(20, k) */ k FROM d;
FETCH 2 FROM c;
FETCH BACKWARD 1 FROM c;
SELECT /*+ REPARTITION(2) */ k FROM d WHERE k = 1 FOR UPDATE;
SELECT EXISTS (SELECT /*+ REPARTITION(2, k) */ k FROM d);
SELECT /*+ REPARTITION(odd) */ id FROM t LEFT JOIN d USING (k) WHERE id = 1;
COMMIT;

-- A key takes the privilege to read it, in a cached plan too.
CREATE ROLE regress_hint_reader;
GRANT USAGE ON SCHEMA hint_partitioning TO regress_hint_reader;
GRANT SELECT (odd) ON d TO regress_hint_reader;
PREPARE by_secret AS SELECT /*+ REPARTITION_BY_RANGE(k) */ odd FROM d;
SELECT salted_nodes('EXECUTE by_secret');
SET ROLE regress_hint_reader;
SELECT salted_nodes('EXECUTE by_secret');
RESET ROLE;
DROP OWNED BY regress_hint_reader;
DROP ROLE regress_hint_reader;

-- With workers
SET max_parallel_workers_per_gather = 4;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
EXPLAIN (COSTS OFF) SELECT /*+ REPARTITION(8, k) */ * FROM t ORDER BY s;
EXPLAIN (COSTS OFF) SELECT sum(id) FROM (SELECT /*+ REPARTITION(8) */ * FROM t) s;
SELECT partitions, total, most - fewest <= 5 AS even FROM spread('SELECT /*+ REPARTITION(7) */ * FROM t');
SELECT partitions, total, fewest > 4500 AND most < 5500 AS even
FROM spread('SELECT /*+ REPARTITION_BY_RANGE(4, id) */ * FROM t');

-- ORDER BY holds, and so does the choice of rows under LIMIT.
SELECT hint, tail,
       ARRAY(SELECT run_query(format('SELECT /*+ %s */ s FROM t %s', hint, tail))) =
       ARRAY(SELECT run_query('SELECT s FROM t ' || tail)) AS same_order
FROM unnest(ARRAY['REPARTITION(5)', 'REPARTITION_BY_RANGE(id)', 'REBALANCE(k)']) AS hint,
     unnest(ARRAY['ORDER BY k DESC NULLS LAST, id', 'ORDER BY s LIMIT 50']) AS tail;

-- Gather would make one of two equal volatile columns, so the exchange brings none of its own.
SET parallel_tuple_cost = 0.015;
SELECT count(*) FILTER (WHERE a = b) AS equal_pairs
FROM (SELECT /*+ REPARTITION(2) */ gen_random_uuid() AS a, gen_random_uuid() AS b FROM t) s;
SELECT workers('SELECT /*+ REPARTITION(2) */ id, id FROM t') AS stable,
       workers('SELECT /*+ REPARTITION(2) */ gen_random_uuid(), gen_random_uuid() FROM t') AS volatile;
SET parallel_tuple_cost = 0;

-- A Gather over the exchange is rescanned, and stopped early.
SET enable_material = off;
SELECT /*+ SHUFFLE_REPLICATE_NL(c) */ n, total
FROM (VALUES (1), (2), (3)) v (n)
LEFT JOIN (SELECT sum(id) total FROM (SELECT /*+ REPARTITION_BY_RANGE(4, s) */ * FROM t) s) c ON n > 0;
RESET enable_material;
SELECT count(*) FROM (SELECT * FROM (SELECT /*+ REPARTITION(8) */ * FROM t) s LIMIT 3) s;

-- Rescanned workers would stop at the first scan's LIMIT, and keep partitions from the leader.
SELECT bound, node -> 'Parallel Aware' AS parallel, sorted_rows(query) AS counts
FROM unnest(ARRAY['5000', 'n * 5000']) AS bound,
     format('SELECT (SELECT count(*) FROM (SELECT * FROM (SELECT /*+ REPARTITION(2) */ id FROM t) s LIMIT %s) s)::text
             FROM generate_series(1, 3) n', bound) AS query,
     plan_nodes(query)
WHERE name = 'SaltedExchange';

-- COALESCE
EXPLAIN (COSTS OFF) SELECT /*+ COALESCE(2) */ * FROM t WHERE g = 1;
SELECT n, workers(format('SELECT /*+ COALESCE(%s) */ count(*) FROM t', n)) FROM unnest('{1, 2, 3, 99}'::int[]) n;
SELECT same_rows('SELECT /*+ COALESCE(2) */ k, count(*) FROM t JOIN d USING (k) GROUP BY k', 'SaltedJoin');
SET skewsalt.force = on;
SELECT salted_nodes(query), workers(query)
FROM format('SELECT /*+ COALESCE(2) */ k, count(*) FROM t GROUP BY k') AS query;
RESET skewsalt.force;

-- It covers its own block and those inside it.
SELECT workers(query), query
FROM unnest(ARRAY[
    'SELECT (SELECT /*+ COALESCE(2) */ sum(id) FROM t), (SELECT sum(g) FROM t)',
    'SELECT /*+ COALESCE(3) */ (SELECT sum(id) FROM t), (SELECT /*+ COALESCE(2) */ sum(g) FROM t)',
    'SELECT sum(id) FROM (SELECT /*+ COALESCE(2) */ * FROM t) s',
    'SELECT sum(id) FROM (SELECT /*+ COALESCE(1) */ * FROM (TABLE t UNION ALL TABLE t) u) s',
    'SELECT sum(id) FROM t WHERE k = (SELECT /*+ COALESCE(1) */ max(k) FROM t)']) AS query;
SHOW max_parallel_workers_per_gather;

-- A function that saves the setting while the hint is in force does not bring the hint's value back.
SET max_parallel_workers_per_gather = 3;
CREATE FUNCTION failing() RETURNS int STABLE LANGUAGE sql SET max_parallel_workers_per_gather = 1 RETURN 1 / (SELECT 0);
\set VERBOSITY terse
SELECT /*+ COALESCE(1) */ count(*) FROM t WHERE k = failing();
SHOW max_parallel_workers_per_gather;

-- Nor does an error under SECURITY DEFINER leave a role behind.
CREATE ROLE regress_hinted;
CREATE FUNCTION as_definer() RETURNS int STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$BEGIN RAISE 'failed'; END$$;
CREATE FUNCTION as_role() RETURNS int STABLE SET role = regress_hinted LANGUAGE plpgsql
AS $$BEGIN RETURN hint_partitioning.as_definer(); END$$;
GRANT USAGE ON SCHEMA hint_partitioning TO regress_hinted;
SELECT /*+ COALESCE(1) */ count(*) FROM t WHERE k = as_role();
SELECT current_user = session_user AS same_role, current_setting('max_parallel_workers_per_gather') AS workers;
DROP OWNED BY regress_hinted;
DROP ROLE regress_hinted;

SET client_min_messages = warning;
DROP SCHEMA hint_partitioning CASCADE;
