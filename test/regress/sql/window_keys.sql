-- The order layer sorts each type as core does, in memory, on disk and across ranges.
LOAD 'skewsalt';
SET skewsalt.split_min_size = 0;
CREATE TYPE size AS ENUM ('small', 'large');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
CREATE TABLE keys AS
SELECT n AS id,
       ('{NULL, -9223372036854775808, 9223372036854775807, -1, 0}'::int8[] || ARRAY[n::int8 << 50, n / 9, -n])[1 + n % 8] AS int8,
       (n * 4000000::int8 % 4294967296)::oid AS oid,
       ('{NULL, NaN, Infinity, -Infinity, 0, -0, 1e-320}'::float8[] || ARRAY[n / 7.0, -n / 3]::float8[])[1 + n % 9] AS float8,
       ('{NULL, NaN, -0, 0}'::float4[] || (n % 50 / 3.0 - 5)::float4)[1 + n % 5] AS float4,
       ('{NULL, NaN, Infinity, -Infinity, 0, 0.000}'::numeric[] ||
        ARRAY[round(n % 9, n % 4), 1 + n % 5 * 1e-20, -1 - n % 5 * 1e-20, n % 3 * 1e200, n % 3 * -1e-200, n * 1e-70,
              n * 12.3456789012345])[1 + n % 13] AS numeric,
       (ARRAY[NULL, '', left('abcdefghijklmnopq', n % 18), repeat('x', 65 + n % 10) || n % 3, 'é' || n % 7,
              repeat('compressed', 300) || n % 4, 'B' || n])[1 + n % 7] COLLATE "C" AS text,
       (left('abcdefghi', n % 10) || repeat(' ', n % 3) || repeat(E'\t', n % 2))::bpchar COLLATE "C" AS bpchar,
       substr('\x00ff0000ff00000000ff'::bytea, 1 + n % 3, n % 11) AS bytea,
       (lpad(to_hex(n % 3 * 127), 2, '0') || lpad(n % 40 || '', 30, '0'))::uuid AS uuid,
       (n % 5 - 2) * interval '1 day' + n % 3 * interval '24 h' AS interval,
       (enum_range(NULL::size))[1 + n % 4] AS enum,
       nullif(n % 3, 2) = 0 AS bool,
       ('10.0.0.0'::inet + n % 70 * 1000) AS inet
FROM generate_series(1, 1200) n;
ANALYZE keys;

SELECT attname,
       same_rows(format('SELECT id, rank() OVER (ORDER BY %1$I), rank() OVER (ORDER BY %1$I DESC, id %% 3),
                                count(*) OVER (PARTITION BY %1$I), rank() OVER (PARTITION BY id %% 2 ORDER BY %1$I NULLS FIRST)
                         FROM keys', attname), 'SaltedWindow', '^serial$|^no salt, 64kB$|^1 worker$')
FROM pg_attribute WHERE attrelid = 'keys'::regclass AND attnum > 1 ORDER BY attnum;

-- Another operator class of a builtin type
SELECT same_rows('SELECT id, rank() OVER (ORDER BY text USING ~>~) FROM keys', 'SaltedWindow', '^1 worker$');

DROP TABLE keys;
DROP TYPE size;
