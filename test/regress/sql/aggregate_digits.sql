-- Variances, float sums and the extremes of floats and numerics have core's digits and errors.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SELECT FROM setseed(0.5);
CREATE TABLE samples AS
SELECT id, k, n::int2 AS small, (n * 10 ^ (k % 6))::int4 AS plain, (n * 10 ^ (k % 15))::int8 AS large,
       CASE WHEN id = 777 THEN 'NaN' ELSE (n * 10 ^ (k % 12 - 3))::numeric END::numeric(18, 2) AS cents,
       (n * 10 ^ (k % 40 - 24))::numeric(60, 20) AS fine, round(n::numeric / 7, id % 30) AS mixed,
       CASE WHEN id % 97 = 0 THEN ('{NaN, Infinity, -Infinity, -0}'::float8[])[1 + id % 4] ELSE n / 8 END AS wide
FROM (SELECT id, (random() ^ 3 * 300)::int AS k, CASE WHEN random() < 0.9 THEN floor(random() * 40000) - 20000 END AS n
      FROM generate_series(1, 2000) id) draws;
INSERT INTO samples (k, large, cents) VALUES (-1, 9223372036854775807, 5), (-1, -9223372036854775808, 5), (-1, 9223372036854775807, 5);
ANALYZE samples;

CREATE FUNCTION grouped(aggregates text[], arguments text[]) RETURNS text LANGUAGE sql
    RETURN format('SELECT k, %s FROM samples GROUP BY k', array_to_string(each_with(aggregates, arguments), ', '));

SELECT same_rows(grouped('{var_pop(?), var_samp(?), variance(?), stddev_pop(?), stddev_samp(?), stddev(?), min(?), max(?)}',
                         '{small, plain, large, cents, fine}'), 'SaltedAggregate', 'serial|4 workers');
SELECT same_rows(grouped('{min(?), max(?), stddev(?)}', '{mixed, mixed * cents}'), 'SaltedAggregate', '^serial$');

-- In one process, floats are added in core's order.  In several, only eighths add up exactly.
SELECT same_rows(grouped('{sum(?), avg(?), var_pop(?), variance(?), stddev_pop(?), stddev(?), min(?), max(?)}',
                         '{wide / 3, (wide / 3)::float4}'), 'SaltedAggregate', '^serial$');
SELECT same_rows(grouped('{sum(?), avg(?), "round(variance(?)::numeric, 2)", min(?), max(?)}', '{wide}'),
                 'SaltedAggregate', 'serial|4 workers');
SELECT aggregate, same_error(format('SELECT %s FROM samples WHERE id < 90', aggregate), 'SaltedAggregate', '^serial$')
FROM unnest('{sum(abs(wide) * 1e304), sum((abs(wide) * 1e35)::float4), avg(wide * 1e200)}'::text[]) aggregate;

-- A sum has the header that core would give it, on either side of the short header's limits.
SELECT same_rows($$SELECT k, sum(v), pg_column_size(sum(v))
                   FROM (SELECT k, ('{1e255, -1e256, 1e-63, -1e-64, 0e-70, 1e-300, 1e300, NaN}'::numeric[])[1 + abs(k) % 8] * sign(id - 900.0) AS v
                         FROM samples WHERE k < 200) wide_values GROUP BY k$$, 'SaltedAggregate', 'serial|4 workers');

DROP FUNCTION grouped;
DROP TABLE samples;
