-- The kernels for numeric give core's digits, scale and errors, for packed values and for any others.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SELECT FROM setseed(0.25);
CREATE TABLE operands AS
WITH edges AS (SELECT unnest('{NULL, 0, 0.000, 1, -1.00, 0.5, -2.5, 3, 10000, 9999.99995, -0.0001, 0.000000000000001,
                               4503599627370495, -45035996273704.96, 2147483647.5, -9223372036854775808.4, 1e35,
                               -999999999999999999999999999999999999, 1e-40, 1e-70, 1e300, NaN, -Infinity}'::numeric[]) AS n),
     draws AS (SELECT i, trunc(((random() - 0.4) * 10 ^ (i % 19))::numeric + (i % 5 / 4) * random()::numeric * 1e-9,
                               (random() ^ 2 * 24)::int) / 1 AS n
               FROM generate_series(1, 300) i),
     pairs AS (SELECT a.n AS a, b.n AS b FROM edges a, edges b
               UNION ALL SELECT trim_scale(a.n), round(b.n, b.i % 13) FROM draws a JOIN draws b ON b.i = a.i * 7 % 300
               UNION ALL SELECT round(n, 2), (ARRAY[100, 0.25, 10000.0, -8, 0.003])[1 + i % 5] FROM draws)
SELECT row_number() OVER () AS id, a, b, (random() * 24 - 3)::int AS places FROM pairs;

SELECT same_values('operands', each_with('{a ? b}', '{=, <>, <, <=, >, >=}'));

-- The binary form shows a stray zero limb, which the text would hide.
SELECT same_values('operands', each_with('{numeric_send(a ? b)}', '{+, -, *, /, %}'));
SELECT same_values('operands', each_with('{a / ?}', '{100, 10000.0, -8, 0.25, 0.01, 9765625, 7}'));
SELECT same_values('operands', ARRAY['a * (1 - b) * (1 + a)', 'a / b * 100 + a', 'a / b > 0.5', 'round(a / b, 2)',
                                     'a / 7 / b', 'a * id', '2.50 - a', 'a + b + a IN (0, 1, 2.0, 3, 4, 5)']);
SELECT same_values('operands', each_with('{a / b ? 0, a / b ? -0.4, a / b ? 0.33333333333333333333, a / b ? 4503599627370495,
                                           a / b ? 0.333333333333333, a * 3 / a ? 3.0}', '{=, <, >=}'));
SELECT same_values('operands', each_with('{numeric_send(?(a))}', '{-, abs, round, trunc, floor, ceil}') ||
                               ARRAY['round(a, places)', 'trunc(a * b, places)', 'round(a, 70)']);
SELECT same_values('operands', each_with('{(a * 1)::?}', '{int2, int4, int8, float8, "numeric(5, 2)", "numeric(18, 0)",
                                                           "numeric(38, 20)", "numeric(2, 4)", "numeric(4, -2)"}') ||
                               ARRAY['a::int8::numeric * b', 'places::int2::numeric', 'a::text::numeric']);

-- A packed value must become a numeric again wherever core or another node sees it.
CREATE DOMAIN amount AS numeric;
SELECT same_values('operands', ARRAY['sqrt(abs(a * b))', 'greatest(a + 1, b * 2)', 'coalesce(a + b, 0)', 'nullif(a * 2, b)',
                                     'CASE a + 1 WHEN b THEN a * a WHEN 2 THEN 0 ELSE b END', 'ARRAY[a + b, a]',
                                     'CASE WHEN a > b THEN (a - b)::amount ELSE (a + b)::amount END']);
SELECT same_rows('SELECT id % 500, sum(a * b), avg(a * b), sum(a + 1), trim_scale(max(a + 1)), count(DISTINCT a - b), avg(a - b),
                         sum(b / 100) FILTER (WHERE a > 0), sum(CASE WHEN a > b THEN a * 2 ELSE 0 END)
                  FROM operands GROUP BY 1', 'SaltedAggregate', 'serial|4 workers');

DROP DOMAIN amount;
DROP TABLE operands;
