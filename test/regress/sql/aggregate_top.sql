-- ORDER BY ... LIMIT over SaltedAggregate, which drops the groups that cannot be among the first.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE plays AS
SELECT id, song, CASE WHEN song % 400 <> 5 THEN id * 37 % 1009 END AS seconds
FROM generate_series(1, 6000) id,
     LATERAL (SELECT CASE WHEN id % 10 < 4 THEN 0 WHEN id % 100 <> 99 THEN id % 2003 END) key (song);
ANALYZE plays;

-- Most counts tie, so the later key decides.
SELECT same_rows('SELECT song, count(*), avg(seconds) FROM plays GROUP BY song ORDER BY count(*) DESC, song LIMIT 10',
                 'SaltedAggregate');

SELECT clause, same_rows('SELECT song, sum(seconds), count(DISTINCT id % 7) FROM plays GROUP BY song ' || clause,
                         'SaltedAggregate', '^serial$|idle leader, 64kB')
FROM (VALUES ('ORDER BY song LIMIT 5'),
             ('ORDER BY song DESC LIMIT 1'),
             ('ORDER BY 2 DESC, 1 LIMIT 9'),
             ('ORDER BY 2 DESC NULLS LAST, 1 LIMIT 9 OFFSET 20'),
             ('ORDER BY 3 DESC, 1 LIMIT 4'),
             ('ORDER BY 3 DESC OFFSET 2 FETCH FIRST 1 ROW WITH TIES'),
             ('ORDER BY avg(seconds) NULLS FIRST, 1 LIMIT 12'),
             ('ORDER BY max(seconds::text) DESC NULLS LAST, 1 LIMIT 7'),
             ('ORDER BY var_pop(seconds) DESC NULLS LAST, 1 LIMIT 7'),
             ('ORDER BY mode() WITHIN GROUP (ORDER BY seconds), 1 LIMIT 7'),
             ('ORDER BY percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds), 1 LIMIT 7'),
             ('ORDER BY array_agg(id ORDER BY id DESC) LIMIT 7'),
             ('ORDER BY sum(seconds) % 100, 1 LIMIT 7'),
             ('HAVING count(*) = 1 ORDER BY count(*) DESC, 1 LIMIT 7'),
             ('ORDER BY 1 LIMIT 1024 OFFSET 1000'),
             ('ORDER BY 1 LIMIT NULL OFFSET 1990'),
             ('ORDER BY 1 LIMIT (SELECT 3)'),
             ('ORDER BY 1 LIMIT 0')) AS clauses (clause);

-- A constant is no column of the node's output.
SELECT same_rows('SELECT 1 + 0, count(*) FROM plays GROUP BY 1 ORDER BY 1 LIMIT 5', 'SaltedAggregate', '^serial$|idle');
SELECT same_rows('SELECT 1 + 0, song, count(*) FROM plays GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 5',
                 'SaltedAggregate', '^serial$|idle');

-- Whatever lies between the groups and the sort sees all the groups.
SELECT same_rows('SELECT song, sum(count(*)) OVER () FROM plays GROUP BY song ORDER BY song LIMIT 3',
                 'SaltedAggregate', '^serial$|idle');
SELECT same_rows('SELECT song, generate_series(1, song / 1000) FROM plays GROUP BY song ORDER BY song LIMIT 3',
                 'SaltedAggregate', '^serial$|idle');
SELECT same_rows('SELECT DISTINCT count(*) FROM plays GROUP BY song ORDER BY 1 LIMIT 3',
                 'SaltedAggregate', '^serial$|idle');
SELECT same_rows('SELECT song::text, count(*) FROM plays GROUP BY 1 ORDER BY 1 DESC LIMIT 3',
                 'SaltedAggregate', '^serial$|idle');

-- Far fewer than the 2,000 groups leave the node, and workers sort their own.
\set top 'SELECT song, sum(seconds) FROM plays GROUP BY song ORDER BY 2 DESC NULLS LAST LIMIT 5'
SELECT (analyzed_node(:'top', 'SaltedAggregate', 'serial') ->> 'Actual Rows')::numeric < 200;
CALL use_mode('4 workers');
SET parallel_tuple_cost = 0.1;
SELECT string_agg(name, ' < ') FROM plan_nodes(:'top');
DROP TABLE plays;

-- The filter does not go by a key of grouping sets, which core may have left out of the Sort.
CREATE TABLE cells AS SELECT i % 5 AS a, nullif(i % 7, 0) AS b FROM generate_series(1, 300) i;
SELECT same_rows('SELECT a, b, count(*) FROM cells WHERE a = 1 GROUP BY CUBE (a, b)
                  ORDER BY a NULLS FIRST, b NULLS FIRST LIMIT 4', 'SaltedAggregate', '^serial$|worker$');
DROP TABLE cells;
