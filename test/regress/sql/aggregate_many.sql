-- Reports with dozens or hundreds of aggregates multiply neither the memory nor the temporary files.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE wide AS SELECT id, id % 100 AS g, id * 7919 % 50021 AS u FROM generate_series(1, 20000) id;
ANALYZE wide;
CREATE FUNCTION report(item text, items int, source text DEFAULT 'wide') RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT g, %s FROM %s GROUP BY g', string_agg(format(item, i), ', '), source)
    FROM generate_series(1, items) i
$$;
\set percentile 'percentile_disc(0.5) WITHIN GROUP (ORDER BY u + %s)'
\set small '(SELECT * FROM wide WHERE id <= 1000) w'

SELECT same_rows(report(:'percentile', 30, :'small'), 'SaltedAggregate', '^serial$|^idle leader');
SELECT same_rows(report('count(DISTINCT u %% %s)', 200, :'small'), 'SaltedAggregate', '^serial$|^idle leader');

-- The values and filters of this pivot are more than a row can hold.
SELECT same_rows(report($$string_agg(u::text, g::text ORDER BY id) FILTER (WHERE id %% 600 = %s)$$, 600, :'small'),
                 'SaltedAggregate', '^serial$|^idle leader, 64kB');

-- A subquery is evaluated as the rows are read, even where the other expressions are not.
SELECT same_rows(report('array_agg(u + %s ORDER BY id), array_agg((SELECT u + %1$s) ORDER BY id)', 6, :'small'),
                 'SaltedAggregate', '^serial');

SET work_mem = '4MB';
SELECT (thirty -> 'Disk Usage')::int <= (one -> 'Disk Usage')::int + 1024 AS files_do_not_multiply,
       (thirty -> 'Peak Memory Usage')::int <= (thirty -> 'Memory Budget')::int AS within_budget
FROM (VALUES (:'percentile'), ('count(DISTINCT u + %s)')) items (item),
     analyzed_node(report(item, 1), 'SaltedAggregate', 'serial') one,
     analyzed_node(report(item, 30), 'SaltedAggregate', 'serial') thirty;

-- The memory of core's own aggregation is counted: this one list has 20,000 kB.
SELECT (analyzed_node('SELECT length(string_agg(repeat(''x'', 1024 + g % 1), '''')) FROM wide', 'SaltedAggregate',
                      'serial') -> 'Peak Memory Usage')::int > 20000;
DROP FUNCTION report;
DROP TABLE wide;
