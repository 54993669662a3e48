-- SaltedAggregate's sorted route, when a hot group is sorted in ranges.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- Shop 0 has 85% of the rows, and each of the others has one or two.
CREATE TABLE visits (id int PRIMARY KEY, shop int, page text, score numeric) WITH (autovacuum_enabled = off);
INSERT INTO visits
SELECT id, CASE WHEN id % 20 < 17 THEN 0 ELSE id % 2503 + 1 END,
       CASE WHEN id % 97 > 0 THEN '/page/' || id * 7919 % 1009 END, nullif(id * 31 % 501, 0) / 4.0
FROM generate_series(1, 24000) id;
ANALYZE visits;
SET skewsalt.split_min_size = '64kB';

CREATE FUNCTION splits(query text, mode text DEFAULT '4 workers') RETURNS int LANGUAGE sql AS $$
    SELECT (analyzed_node(query, 'SaltedAggregate', mode) -> 'Splits')::int
$$;
CREATE FUNCTION split_agrees(query text, modes text DEFAULT '^4 workers') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT line || ', splits: ' || splits(query) FROM same_rows(query, 'SaltedAggregate', modes) line
$$;

\set lists 'SELECT shop, md5(string_agg(page, '','' ORDER BY score DESC, id)) FROM visits GROUP BY 1'
SELECT same_rows(:'lists', 'SaltedAggregate');
SELECT name, splits(:'lists', name) FROM test_modes;

-- No split without an order to sort by, or without one for the keys, or if no partition dominates.
SELECT split_agrees('SELECT shop, md5(array_agg(DISTINCT page)::text) FROM visits GROUP BY 1');
SELECT split_agrees('SELECT shop::text::xid, md5(array_agg(id)::text) FROM visits GROUP BY 1', 'not launched');
SELECT split_agrees('SELECT id % 8, md5(string_agg(page, '''' ORDER BY id)) FROM visits GROUP BY 1');
SELECT splits(:'lists') FROM set_config('skewsalt.split_min_size', '10MB', true);

-- No keys; keys that are long, NULL or equal in several forms; two hot groups; a column that depends on the key.
SELECT split_agrees('SELECT md5(array_agg(id ORDER BY page NULLS FIRST, id DESC)::text) FROM visits');
SELECT split_agrees($$SELECT repeat('long', 30) || shop, nullif(shop, 0), md5(array_agg(id ORDER BY id)::text) FROM visits GROUP BY 1, 2$$);
SELECT split_agrees('SELECT round(shop, id % 3)::int, md5(array_agg(id ORDER BY id)::text) FROM visits GROUP BY round(shop, id % 3)');
SELECT split_agrees('SELECT shop, id % 2, md5(array_agg(id ORDER BY id)::text) FROM visits GROUP BY 1, 2');
SELECT split_agrees($$SELECT s.id, s.page, md5(array_agg(v.id ORDER BY v.id)::text)
                      FROM visits v JOIN visits s ON s.id = v.shop + 1 GROUP BY s.id$$);

-- Rows that tie are dealt among several ranges.
SELECT split_agrees('SELECT shop, md5(array_agg(id % 3 ORDER BY id % 3)::text) FROM visits GROUP BY 1');

-- Beside other routes, other orders, filters and grouping sets.
SELECT split_agrees($$SELECT shop, md5(string_agg(page, '' ORDER BY id) FILTER (WHERE id % 3 = 0)), md5(array_agg(id ORDER BY score, id)::text),
                             count(DISTINCT page), sum(score), percentile_disc(0.5) WITHIN GROUP (ORDER BY id)
                      FROM visits GROUP BY 1$$);
SELECT split_agrees('SELECT shop, md5(array_agg(id ORDER BY id DESC)::text) FROM visits GROUP BY ROLLUP (1)');
SELECT split_agrees('SELECT shop, md5(array_agg(id ORDER BY id)::text), md5(array_agg(DISTINCT page)::text), count(DISTINCT score)
                     FROM visits GROUP BY GROUPING SETS ((shop), (shop, id % 2), ())', '^4 workers, 64kB') ~ 'agrees.*splits: [1-9]';
SELECT split_agrees($$SELECT shop, md5(string_agg(page, '' ORDER BY id)) FROM visits GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3$$);

-- Values larger than a chunk.
SELECT split_agrees($$SELECT shop, md5(string_agg(repeat(page, CASE WHEN id % 500 = 1 THEN 9000 ELSE 1 END), '' ORDER BY id))
                      FROM visits GROUP BY 1$$);

-- Wide keys overflow the owner's table, and the hot group's addresses overflow with them.
SELECT split_agrees($$SELECT md5(k), md5(array_agg(id ORDER BY id)::text)
                      FROM (SELECT id, CASE WHEN shop = 0 THEN 'hot' ELSE repeat(shop::text, 100) END AS k FROM visits UNION ALL
                            SELECT id, 'hot' FROM visits, generate_series(1, 3)) v GROUP BY k$$, '^4 workers, 64kB');

-- Without ORDER BY, the rows that one participant read keep their order.
SELECT split_agrees('SELECT shop, md5(array_agg(id)::text) FROM visits GROUP BY 1', 'not launched');

-- A rescan splits afresh.
SET enable_material = off;
SELECT same_rows(format('SELECT * FROM (VALUES (1), (2)) v (n) LEFT JOIN (%s) l ON l.shop < n', :'lists'),
                 'SaltedAggregate', '^(4 workers|idle leader)$');
RESET enable_material;

-- Whoever sorts them, in ranges or in many runs, the rows take no more than the budget.
CREATE TABLE hits AS SELECT id, id % 10 / 9 * id AS shop, md5(id::text) AS page FROM generate_series(1, 150000) id;
ANALYZE hits;
SET work_mem = '1536kB';
SELECT mode, node -> 'Splits', (node -> 'Peak Memory Usage')::int <= (node -> 'Memory Budget')::int AS within_budget
FROM unnest('{serial, workers not launched, no salt}'::text[]) mode,
     analyzed_node('SELECT shop, string_agg(NULL::text, NULL ORDER BY page) FROM hits GROUP BY 1', 'SaltedAggregate', mode) node;

-- Without workers, a hot group is split only if it outgrows memory.  Ties keep the input's order.
SELECT splits('SELECT array_agg(id) FROM hits GROUP BY shop', 'serial');
SELECT same_rows($$SELECT shop, md5(string_agg(page, '' ORDER BY id DESC)) FROM hits GROUP BY 1$$, 'SaltedAggregate', '^serial$');
CALL use_mode('serial');
SELECT bool_and(ids = ARRAY(SELECT i FROM unnest(ids) i ORDER BY i)), max(cardinality(ids))
FROM (SELECT array_agg(id) AS ids FROM hits GROUP BY shop) g;
SELECT bool_and(ids = ARRAY(SELECT i FROM unnest(ids) i ORDER BY i % 5, i)), max(cardinality(ids))
FROM (SELECT array_agg(id ORDER BY id % 5) AS ids FROM hits GROUP BY shop) g;

-- A correlated subquery splits in some of its runs and not in others.
\set correlated 'SELECT n, (SELECT md5(string_agg(page, page ORDER BY page)) FROM hits WHERE id <= n GROUP BY shop ORDER BY shop LIMIT 1)'
\set correlated :correlated ' FROM unnest(ARRAY[60000, 10, 0, 50000]) n'
SELECT same_rows(:'correlated', 'SaltedAggregate', '^serial$'), splits(:'correlated', 'serial');

DROP FUNCTION split_agrees, splits;
DROP TABLE visits, hits;
