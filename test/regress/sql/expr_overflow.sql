-- Expressions that run over a whole column give core's values, and core's errors where they overflow.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- Every pair of values from around zero and from the ends of each integer type.
CREATE TABLE edges AS
SELECT n AS i8, CASE WHEN n BETWEEN -2147483648 AND 2147483647 THEN n::int4 END AS i4,
       CASE WHEN n BETWEEN -32768 AND 32767 THEN n::int2 END AS i2
FROM unnest('{NULL, 0, 1, -1, 2, -7, 181, 32767, -32768, 46341, 2147483647, -2147483648, 3037000500,
              9223372036854775807, -9223372036854775808}'::int8[]) n;
CREATE TABLE pairs AS
SELECT row_number() OVER () AS id, a.i2 AS a2, a.i4 AS a4, a.i8 AS a8, b.i2 AS b2, b.i4 AS b4, b.i8 AS b8
FROM edges a, edges b;
ANALYZE pairs;

-- As a group's key, an expression is evaluated in batches and shown for each row.
CREATE FUNCTION per_row(expressions text, source text) RETURNS text LANGUAGE sql
    RETURN format('SELECT DISTINCT id, %s FROM %s', expressions, source);
CREATE VIEW operands AS SELECT 'a' || l AS a, 'b' || r AS b, greatest(l, r) * 8 AS bits
FROM unnest('{2, 4, 8}'::int[]) l, unnest('{2, 4, 8}'::int[]) r;

SELECT operator, same_rows(per_row(string_agg(concat_ws(' ', a, operator, b), ', '), 'pairs'), 'SaltedAggregate', '^serial$')
FROM operands, unnest('{=, <>, <, <=, >, >=}'::text[]) operator GROUP BY operator ORDER BY operator;

-- Each operator over the rows on which it cannot fail, and then over all of them.
CREATE VIEW sums AS
SELECT concat_ws(' ', a, operator, b) AS expression,
       format('%s::numeric %s nullif(%s::numeric, %s) BETWEEN -(2::numeric ^ %s) AND 2::numeric ^ %5$s - 1',
              a, operator, b, CASE WHEN operator IN ('/', '%') THEN '0' ELSE 'NULL' END, bits - 1) AS fits
FROM operands, unnest('{+, -, *, /, %}'::text[]) operator;
SELECT verdict ~ '^SaltedAggregate agrees' AS agrees, count(*)
FROM sums, same_rows(per_row(expression, format('pairs WHERE coalesce(%s, a8 IS NULL)', fits)), 'SaltedAggregate', '^serial$') verdict
GROUP BY 1;
SELECT verdict, count(*)
FROM sums, same_error(per_row(expression, 'pairs WHERE b8 <> 0'), 'SaltedAggregate', '^serial$') verdict
GROUP BY 1 ORDER BY 1;

SELECT expression, same_error(per_row(expression, 'pairs'), 'SaltedAggregate', '^serial$')
FROM unnest('{a4 / 0, a8 % 0, abs(a2), abs(a4), abs(a8), a4::int2, a8::int2, a8::int4}'::text[]) expression;
SELECT same_rows(per_row('a8 / 7, a4 % 7, a2 / 2::int2, a2::int8, a4::int8, a2::float8, a4::float8, a8::float8, a2 IS NULL,
                          (a2 + a4 / 2) IS NOT NULL, abs(a2 / 2), abs(a8 / 2), (a8 % 1000)::int2, a4 + NULL', 'pairs'),
                 'SaltedAggregate', '^serial$');

-- A row that a condition has removed raises no error, although a kernel still passes over it.
SELECT same_rows('SELECT sum(a4 * b4) FILTER (WHERE abs(a8 / 2) < 100 AND abs(b8 / 2) < 100), count(7 / a8) FILTER (WHERE a8 <> 0) FROM pairs',
                 'SaltedAggregate', '^serial$');
SELECT same_rows('SELECT count(*) FROM pairs WHERE b8 > 0 AND a8 / b8 > 1', 'SaltedAggregate', '^serial$');
SELECT same_rows('SELECT count(1 / (length(current_user) * 0)) FILTER (WHERE id < 0) FROM pairs',
                 'SaltedAggregate', '^serial$');

-- Dates and times compare as integers, and text as bytes.
CREATE TABLE others AS
SELECT row_number() OVER () AS id, a, b, x, y
FROM unnest('{NULL, -infinity, 1999-12-31, 2000-01-01, infinity}'::date[], ARRAY['', NULL, 'a', 'é', repeat('a', 200)]) l (a, x),
     unnest('{NULL, -infinity, 1999-12-31, 2000-01-01, infinity}'::date[], ARRAY['a', '', NULL, repeat('a', 200), 'e']) r (b, y);
SELECT same_rows(per_row('a < b, a = b, a::timestamp >= b::timestamp, a::timestamptz <> b::timestamptz, a <= b::timestamp,
                          x = y, x <> y, x::varchar = ''a''', 'others'), 'SaltedAggregate', '^serial$');

-- Floats, with both zeros, the infinities, NaN, and results that overflow or underflow.
CREATE TABLE floats AS
WITH edges AS (SELECT unnest('{NULL, 0, -0, 1.5, -3, 1e308, -1e308, 1e-320, Infinity, -Infinity, NaN}'::float8[]) AS n)
SELECT row_number() OVER () AS id, a.n AS a, b.n AS b FROM edges a, edges b;
SELECT same_rows(per_row('a = b, a <> b, a < b, a <= b, a > b, a >= b', 'floats'), 'SaltedAggregate', '^serial$');
SELECT same_rows(per_row('(a + b)::text, (a - b)::text, (a * b)::text, (a / nullif(b, 0))::text, a + b, a - b, a * b, a / 7',
                         'floats WHERE ' || rows), 'SaltedAggregate', '^serial$')
FROM (VALUES ('coalesce(a, 0) IN (0, 1.5, -3) AND coalesce(b, 0) IN (0, 1.5, -3)'),
             ('abs(a) NOT IN (1e308, 1e-320) AND abs(b) NOT IN (1e308, 1e-320)')) AS subsets (rows);
SELECT expression, same_error(per_row(expression, 'floats WHERE abs(a) < ''Infinity'''), 'SaltedAggregate', '^serial$')
FROM unnest('{a + a, -1e308 - a, a * 2, a * 1e-10, a / 1e-5, a / 1e10, a / 0, 0 / a}'::text[]) expression;

-- Numerics that the kernel reads, and then with those that it leaves to core.
CREATE TABLE decimals AS
WITH edges AS (SELECT * FROM unnest('{NULL, 0, 0.000, 1, 1.00, -1, 0.0001, 0.00010001, -0.00001, 10000, 9999.99999, 1e15,
                                      1e27, -1e28, 1e-27, 1e-70, 1e300, NaN, Infinity, -Infinity}'::numeric[])
                             WITH ORDINALITY AS edges (n, position))
SELECT row_number() OVER () AS id, a.n AS a, b.n AS b, greatest(a.position, b.position) AS position
FROM edges a, edges b;
SELECT same_rows(per_row('a = b, a <> b, a < b, a <= b, a > b, a >= b', 'decimals WHERE position <= ' || last),
                 'SaltedAggregate', '^serial$')
FROM unnest('{12, 15, 20}'::int[]) last;

DROP VIEW sums, operands;
DROP FUNCTION per_row;
DROP TABLE edges, pairs, others, floats, decimals;
