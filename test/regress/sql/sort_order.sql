-- A SaltedSort gives core's rows in core's order: all of them, a deep page, or the first few.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET skewsalt.enable_sort = on;
SET skewsalt.split_min_size = 0;
CREATE TABLE sales AS
SELECT id, CASE WHEN id % 5 < 3 THEN 1 WHEN id % 5 = 3 THEN id % 97 END AS shop,
       nullif(id * 7919 % 1009, 0) / 100.0 AS total, 'a long prefix ' || id % 701 AS buyer,
       id % 313 * interval '7 hours' AS wait, CASE id % 50 WHEN 0 THEN 'NaN'::float8 ELSE id % 89 END AS score
FROM generate_series(1, 6000) id;
CREATE TABLE shops AS SELECT id, 'shop ' || id AS name FROM generate_series(1, 120) id WHERE id % 10 <> 6;
ANALYZE sales, shops;

SELECT same_order('SELECT * FROM sales ORDER BY shop, total DESC, id', 'SaltedSort');
SELECT same_order('SELECT * FROM sales ORDER BY shop, buyer, id LIMIT 1500 OFFSET 2100', 'SaltedSort');
SELECT keys, page, same_order(format('SELECT id FROM sales ORDER BY %s, id %s', keys, page), 'SaltedSort',
                              '^(serial|1 worker|idle leader, 64kB)$')
FROM unnest('{"shop NULLS FIRST, score DESC", "total DESC", "buyer DESC", "wait", "-id"}'::text[]) keys,
     unnest('{LIMIT 1, LIMIT 300 OFFSET 7, OFFSET 5990}'::text[]) page;
SELECT page, same_order('SELECT id FROM sales ORDER BY shop, id ' || page, 'SaltedSort', '^(serial|4 workers), 64kB')
FROM unnest('{LIMIT 0, OFFSET 0, OFFSET 6000, LIMIT NULL OFFSET NULL, LIMIT 9223372036854775807 OFFSET 9223372036854775807}'::text[]) page;

-- Keys that share one sorted word: narrow, too wide for it, skewed, and with NULLs.
SELECT keys, same_order(format('SELECT id, dense_rank() OVER (ORDER BY %s) FROM sales ORDER BY id', keys), 'SaltedWindow', '^serial$')
FROM unnest(ARRAY['id % 1500, id % 7 DESC, id % 3, id % 2, id % 11', 'id % 9, hashint8extended(id % 900, 0) / 2 + id % 2, id % 5',
                  '1::int8 << id % 61, id % 4, score', 'id % 2 = 0, shop DESC, id % 10', '(id % 3)::int8 << 50, 1 + id / 9000, id % 99, buyer']) keys;

-- Ties, in a small top and in a large one, where a hot key's rows fill several ranges.
SELECT page, same_order(format('SELECT shop FROM sales ORDER BY shop %s ROWS WITH TIES', page), 'SaltedSort', '64kB')
FROM unnest('{FETCH FIRST 20, OFFSET 1200 FETCH FIRST 5, DESC FETCH FIRST 1201}'::text[]) page;

-- Above other steps, and below ones that change the number of rows.
SELECT same_order(query, 'SaltedSort', '^(serial|4 workers, 64kB)$') FROM unnest(ARRAY[
    'SELECT buyer, count(*) FROM sales GROUP BY 1 ORDER BY sum(id) DESC, 1 LIMIT 10 OFFSET 600',
    'SELECT id, rank() OVER (PARTITION BY shop ORDER BY total) + 1 FROM sales ORDER BY 2, 1 OFFSET 5900',
    'SELECT DISTINCT shop, score FROM sales ORDER BY score, shop LIMIT 50',
    'SELECT id, generate_series(1, id % 3) FROM sales ORDER BY total, id LIMIT 20 OFFSET 10',
    'SELECT id, (SELECT name FROM shops WHERE id = shop) FROM sales WHERE shop = 3 ORDER BY shop, -id OFFSET 2',
    'SELECT * FROM (SELECT id FROM sales ORDER BY total, id OFFSET 5000) s OFFSET 990',
    'SELECT * FROM (SELECT id, total FROM sales ORDER BY total, id OFFSET 0) s OFFSET 5990']) query;

-- The cutoff reaches the scan below a join, but not a side whose absence would pad a row.
SELECT kind, key, same_order(format('SELECT s.id, p.id FROM sales s %s JOIN shops p ON p.id = s.shop ORDER BY %s, 1, 2 LIMIT 9',
                                    kind, key), 'SaltedSort', '^(serial|4 workers, 64kB)$')
FROM unnest('{INNER, LEFT, RIGHT, FULL}'::text[]) kind, unnest('{s.total DESC, p.id NULLS FIRST}'::text[]) key;
CALL use_mode('serial');
SELECT name, (node ->> 'Actual Rows')::numeric < 1500
FROM plan_nodes('SELECT * FROM sales s JOIN shops p ON p.id = s.shop ORDER BY total DESC NULLS LAST LIMIT 5', 'ANALYZE')
WHERE node ->> 'Relation Name' = 'sales' OR name = 'SaltedJoin';

-- Rows that are left out still raise their errors and make their calls.
SELECT 1 / (id - 5000) FROM sales ORDER BY id LIMIT 1;
CREATE SEQUENCE tickets;
SELECT id, nextval('tickets') FROM sales ORDER BY id DESC LIMIT 1 OFFSET 4000;

SET plan_cache_mode = force_generic_plan;
PREPARE page (int, int) AS SELECT id, $1::bigint FROM sales ORDER BY id DESC LIMIT $1 OFFSET $2;
EXPLAIN (COSTS OFF) EXECUTE page (1, 1);
EXECUTE page (2, 0);
EXECUTE page (2, 4000);
EXECUTE page (NULL, 5998);
EXECUTE page (1, NULL);
EXECUTE page (0, -1);
EXECUTE page (-1, 0);

-- Rescans, with and without a change.
SELECT same_rows('SELECT n, s.* FROM (VALUES (1), (4), (4), (NULL), (2)) v (n),
                  LATERAL (SELECT id FROM sales WHERE id % 7 = n OR n = 2 ORDER BY id * (1.5 - n) LIMIT 2 OFFSET 1) s', 'SaltedSort', 'serial|1 worker');
SELECT same_rows('SELECT n, s.* FROM (VALUES (1), (4), (4), (2)) v (n),
                  LATERAL (SELECT id FROM sales WHERE id > n * 1000 ORDER BY id LIMIT 2) s', 'SaltedSort', 'serial');

BEGIN;
EXPLAIN (COSTS OFF) DECLARE c CURSOR FOR SELECT id FROM sales ORDER BY id DESC OFFSET 10;
DECLARE c CURSOR FOR SELECT id FROM sales ORDER BY id DESC OFFSET 10;
FETCH 2 c;
FETCH PRIOR c;
FETCH LAST c;
COMMIT;

-- Even forced, these are core's.
SELECT salted_nodes('SELECT id FROM sales ORDER BY ' || rest)
FROM unnest('{id LIMIT 1 FOR UPDATE, random(), id LIMIT (SELECT 3)}'::text[]) rest;
DROP TABLE sales, shops;
DROP SEQUENCE tickets;
