-- When the planner chooses a SaltedSort, and what the diagnostics say of it.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET skewsalt.enable_sort = on;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE sales AS SELECT id, id % 100 AS shop, id * 7919 % 10007 AS total FROM generate_series(1, 25000) id;
CREATE INDEX ON sales (id);
VACUUM ANALYZE sales;

EXPLAIN (COSTS OFF) SELECT * FROM sales ORDER BY shop, total DESC LIMIT 10 OFFSET 20000;
SELECT query, salted_nodes(query), (SELECT concat_ws(', ', node, CASE WHEN NOT salted THEN reason END) FROM skewsalt.advise(query) WHERE operation = 'sort')
FROM unnest(ARRAY['SELECT * FROM sales ORDER BY total',
                  'SELECT * FROM sales ORDER BY total LIMIT 10',
                  'SELECT * FROM sales WHERE id < 500 ORDER BY total',
                  'SELECT * FROM sales ORDER BY id',
                  'SELECT * FROM sales ORDER BY id, total LIMIT 10',
                  'SELECT * FROM sales ORDER BY total LIMIT 10 FOR UPDATE',
                  'SELECT * FROM (SELECT * FROM sales ORDER BY total) s LIMIT 10']) query;
DROP INDEX sales_id_idx;
SELECT page, salted_nodes('SELECT * FROM sales ORDER BY id ' || page) FROM unnest('{DESC, LIMIT 10, OFFSET 20000}'::text[]) page;
SELECT DISTINCT node FROM skewsalt.profile('SELECT * FROM sales ORDER BY total');
SET skewsalt.enable_sort = off;
SELECT node, reason FROM skewsalt.advise('SELECT * FROM sales ORDER BY total');
SET skewsalt.enable_sort = on;

-- A deep page sorts only its own ranges.
SET work_mem = '512kB';
SELECT (analyzed_node('SELECT * FROM sales ORDER BY total LIMIT 10 OFFSET 20000', 'SaltedSort') ->> 'Work Units')::int <
       (analyzed_node('SELECT * FROM sales ORDER BY total', 'SaltedSort') ->> 'Work Units')::int;

-- What can fail must see the rows that core would choose among ties.
SELECT keys, salted_nodes(format('SELECT 1 / total FROM (SELECT * FROM sales ORDER BY %s LIMIT 10 OFFSET 9000) s', keys))
FROM unnest(ARRAY['shop', 'shop, total']) keys;
DROP TABLE sales;
