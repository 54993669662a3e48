-- Grouping sets.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE sales AS SELECT id, id % 2 AS a FROM generate_series(1, 600) id;
ANALYZE sales;

-- Keys that are equal, or constant, are NULL in different rows.  Only core can tell them apart.
CALL use_mode('serial');
SELECT salted_nodes('SELECT DISTINCT id AS x, id AS y, a, grouping(a) FROM sales GROUP BY GROUPING SETS ((x, a), (y))');
SELECT salted_nodes($$SELECT DISTINCT 'web'::text AS src, id FROM sales GROUP BY GROUPING SETS ((id, src), ())$$);
SELECT same_rows('SELECT DISTINCT a, a + 1, count(*), grouping(a) FROM sales GROUP BY ROLLUP (a, id)',
                 'SaltedAggregate', '^serial');
DROP TABLE sales;
