-- Compiled expressions, in the nodes and in the Agg nodes hidden inside them, give the same rows.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE orders AS
SELECT id, CASE WHEN id % 10 < 6 THEN 1 WHEN id % 10 > 6 THEN id % 307 END AS shop, 'order' || id % 13 AS note
FROM generate_series(1, 2000) id;
CREATE TABLE shops AS SELECT id AS shop, id / 4.0 AS rate FROM generate_series(1, 200) id;
ANALYZE orders, shops;
SET jit = on;
SET jit_above_cost = 0;

SELECT $$SELECT upper(note), sum(id / 3.0) + 1, var_pop(id), count(DISTINCT shop), array_agg(id ORDER BY id)
         FROM orders GROUP BY 1 HAVING min(id) > 2$$ AS grouping \gset
\set join 'SELECT id, note || rate FROM orders o FULL JOIN shops s ON o.shop::numeric = s.shop AND id > rate * 9'
SELECT same_rows(:'grouping', 'SaltedAggregate', '^serial$|idle leader, 64kB');
SELECT same_rows(:'join', 'SaltedJoin', '^serial$|idle leader, 64kB');

CALL use_mode('serial');
SELECT bool_or(line ~ '^JIT:') FROM run_query('EXPLAIN (ANALYZE) ' || :'grouping') line;
SELECT bool_or(line ~ '^JIT:') FROM run_query('EXPLAIN (ANALYZE) ' || :'join') line;

-- A hidden Agg is compiled if it evaluates expressions, which it does when they outnumber their columns.
CREATE FUNCTION compiled_functions(query text) RETURNS int LANGUAGE sql AS $$
    SELECT max(substring(line, 'Functions: (\d+)')::int) FROM run_query('EXPLAIN ' || query) line
$$;
SELECT format(template, 'id') AS fetching, format(template, 'id + 1, id + 2, id + 3, id + 4, id + 5, id') AS computing
FROM (VALUES ('SELECT note, array_agg(id ORDER BY %s) FROM orders GROUP BY 1')) v (template) \gset
SELECT compiled_functions(:'computing') > compiled_functions(:'fetching');
SELECT same_rows(:'computing', 'SaltedAggregate', '^serial$|idle leader, 64kB');
DROP FUNCTION compiled_functions;
DROP TABLE orders, shops;
