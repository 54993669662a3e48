-- SaltedJoin's keys: of two types, of several columns, computed, and equal without being identical.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TYPE parity AS ENUM ('even', 'odd');
CREATE TABLE facts AS
SELECT id, n, n::int2 AS small, n::int8 + CASE WHEN id % 7 = 0 THEN 4294967296 ELSE 0 END AS big,
       CASE n WHEN 1 THEN '-0' WHEN 2 THEN 'NaN' ELSE n / 4.0::float8 END AS real8,
       CASE n WHEN 1 THEN 0 WHEN 2 THEN -'NaN'::float4 ELSE (n / 4.0)::float4 END AS real4,
       round(n, id % 3) AS decimal, 'key' || n AS word, ('key' || n)::varchar AS varying, ('key' || n)::name AS name,
       rpad('key' || n, 8 + id % 3)::bpchar AS padded, int4send(n) AS bytes, md5(n::text)::uuid AS uuid,
       date '2000-01-01' + n AS day, CASE WHEN id % 2 = 0 THEN n * interval '1 day' ELSE n * interval '24h' END AS span,
       ARRAY[n, NULL] AS list, to_jsonb(n) AS document, (enum_range(NULL::parity))[1 + abs(n) % 2] AS parity
FROM generate_series(1, 2000) id,
     LATERAL (SELECT CASE WHEN id % 10 < 5 THEN -7 WHEN id % 10 > 5 THEN id % 401 - 200 END) key (n);
CREATE TABLE lookups AS SELECT * FROM facts WHERE id % 10 > 4 AND id < 500 OR id < 3;
ANALYZE facts, lookups;

SELECT condition, same_rows('SELECT f.id, l.id FROM facts f FULL JOIN lookups l ON ' || condition, 'SaltedJoin',
                            '^serial$|idle leader, 64kB')
FROM (VALUES ('f.small = l.big'), ('f.big = l.n'), ('l.small = f.n'), ('f.big = l.big'),
             ('f.real8 = l.real8'), ('f.real4 = l.real8'), ('f.real8 = l.real4'), ('f.decimal = l.decimal'),
             ('f.n = l.decimal'), ('f.word = l.word'), ('f.varying = l.word'), ('f.name = l.word'),
             ('f.word = l.name'), ('f.padded = l.padded'), ('f.bytes = l.bytes'), ('f.uuid = l.uuid'),
             ('f.day = l.day'), ('f.span = l.span'), ('f.document = l.document'),
             ('f.list = l.list AND f.id < 1000'),
             ('f.n + 1 = l.n * 2'), ('upper(f.word) = upper(l.varying)'),
             ('f.parity = l.parity AND f.n = l.big'), ('f.n = l.n AND f.n = l.small')) AS conditions (condition);

-- Several keys of mixed types in each join type.  A NULL in any one of them matches nothing.
\set keys 'f.small = l.big AND f.name = l.word AND f.real4 = l.real8 AND nullif(f.id % 3, 2) = nullif(l.id % 4, 3)'
SELECT type, same_rows(format('SELECT f.id, l.id, l.word FROM facts f %s JOIN lookups l ON %s', type, :'keys'),
                       'SaltedJoin', '^serial|4 workers')
FROM unnest('{INNER, LEFT, RIGHT, FULL}'::text[]) type;
SELECT test, kept, same_rows(format('SELECT id FROM %s WHERE %s (SELECT FROM %s WHERE %s)', kept, test, other, :'keys'),
                             'SaltedJoin', '^serial|4 workers')
FROM unnest('{EXISTS, NOT EXISTS}'::text[]) test,
     (VALUES ('facts f', 'lookups l'), ('lookups l', 'facts f')) AS sides (kept, other)
ORDER BY 1, 2;

-- Values of every width come through as they are, from either side.
SELECT same_rows('SELECT * FROM facts f FULL JOIN lookups l ON f.n = l.n', 'SaltedJoin', '^serial$|idle');

-- A user's equality on a builtin type is not taken for the builtin one.
CREATE FUNCTION same_magnitude(int, int) RETURNS bool LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    AS 'BEGIN RETURN abs($1) = abs($2); END';
CREATE FUNCTION hash_magnitude(int) RETURNS int LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN abs($1);
CREATE OPERATOR |=| (leftarg = int, rightarg = int, function = same_magnitude, commutator = |=|, hashes);
CREATE OPERATOR CLASS magnitude_ops FOR TYPE int USING hash AS OPERATOR 1 |=|, FUNCTION 1 hash_magnitude(int);
SELECT same_rows('SELECT f.id, l.id FROM facts f FULL JOIN lookups l ON f.n |=| l.n', 'SaltedJoin', '^serial$|idle');

DROP OPERATOR FAMILY magnitude_ops USING hash;
DROP OPERATOR |=| (int, int);

-- A key is not computed for a row whose earlier key is NULL, though a preserved row is still hashed and stored.
SELECT same_rows($$SELECT f.id, l.id FROM facts f FULL JOIN facts l
                   ON nullif(f.id % 500, 1) = nullif(l.id % 500, 1) AND coalesce(f.span, '1h') = coalesce(l.span, '2h')$$,
                 'SaltedJoin', '^serial|^4 workers$');

DROP FUNCTION same_magnitude, hash_magnitude;
DROP TABLE facts, lookups;
DROP TYPE parity;
