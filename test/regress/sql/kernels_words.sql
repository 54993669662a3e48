-- The kernels for floats, enums and the other by-value types give core's values and errors.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SELECT FROM setseed(0.25);
CREATE TABLE floats AS
WITH edges AS (SELECT * FROM unnest('{NULL, 0, -0, 1.5, -2.5, 32767.5, 9.3e18, 1e308, -1e308, 1e-320, 1e-46, Infinity, NaN}'::float8[],
                                    '{NULL, 0, -0, 1.5, -2.5, 0.1, 16777217, 3e38, -3e38, 1e-44, 1e-20, -Infinity, NaN}'::float4[])
                             AS edges (wide, narrow)),
     pairs AS (SELECT (random() - 0.5) * 10 ^ (i % 12) AS a8, (random() * i)::float4 AS a4, random() AS b8, -random()::float4 AS b4
               FROM generate_series(1, 100) i
               UNION ALL SELECT a.*, b.* FROM edges a, edges b)
SELECT row_number() OVER () AS id, * FROM pairs;
SELECT same_values('floats', each_with('{a4 ? b4, a4 ? b8, a8 ? b4, a8 ? b8}', '{+, -, *, /, =, <, >=}'), 4);
SELECT same_values('floats', each_with('{?(a4), ?(a8)}', '{-, abs, round, floor, ceil}') ||
                             each_with('{a8::?}', '{float4, int2, int4, int8}') ||
                             ARRAY['a4 <> b4', 'a4 <= b4', 'a4 > b4', 'a4::float8', 'a8::int8::float4', 'a4 IN (0, 1.5)']);

-- A label that is added between two others gets an odd number, which says nothing of its order.
CREATE TYPE size AS ENUM ('small', 'large', 'huge');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
CREATE TABLE words AS
SELECT row_number() OVER () AS id, a, b, n, digits, n > 0 AS p, a > b AS q
FROM unnest(enum_range(NULL::size) || NULL::size) a, unnest(enum_range(NULL::size)) b,
     unnest('{0, -1, 7, -32768, 2147483647, -9223372036854775808, NULL, 3, 4, 5, 6, 8}'::int8[],
            '{0, -0, 007, -32768, 32768, 2147483648, 9223372036854775808, "", -, " 1", 1.5, +2}'::text[]) AS numbers (n, digits);
SELECT same_values('words', each_with('{a ? b, p ? q}', '{=, <>, <, <=, >, >=}') ||
                            each_with('{-n::?, digits::?, n::? & 6::?, "mod(n::?, -3::?)", n::? / -2::?}', '{int2, int4, int8}') ||
                            ARRAY[$$a IN ('small', 'huge')$$, 'p::int', 'n / (id - 2)', 'digits::numeric'], 4);

DROP TABLE floats, words;
DROP TYPE size;
