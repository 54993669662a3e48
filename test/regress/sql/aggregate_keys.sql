-- SaltedAggregate groups by any hashable key, with the equality of the key's type.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TYPE mood AS ENUM ('low', 'level', 'high');
CREATE TYPE pair AS (number int, word text);
CREATE DOMAIN label AS varchar(20);

-- 7 is hot, then NULL, and the rest is a tail on both sides of zero.
CREATE TABLE keys AS
SELECT id, n, n::int2 AS small, n * 5000000000 AS big, n % 2 = 0 AS flag, chr(65 + abs(n) % 26)::"char" AS letter,
       date '2000-01-01' + n AS day, time '12:00' + n * interval '1s' AS clock,
       timestamp '2000-01-01' + n * interval '1h' AS moment, to_timestamp(n) AS instant, n::oid AS object,
       (enum_range(NULL::mood))[1 + abs(n) % 3] AS mood, n / 4.0::float8 AS real8, (n / 4.0)::float4 AS real4,
       left(md5(n::text), abs(n) % 20) AS word, ('v' || n)::label AS label, int4send(n) AS bytes,
       md5(n::text)::uuid AS uuid, ('n' || n)::name AS name, n * interval '1 min' AS span,
       inet '10.0.128.0' + n AS address, ('08002b01' || left(md5(n::text), 4))::macaddr AS card,
       ARRAY[n, n % 3] AS list, jsonb_build_object('n', n) AS document, int4range(n, n + 3) AS range,
       (n, 'p')::pair AS pair
FROM generate_series(1, 3000) id,
     LATERAL (SELECT CASE WHEN id % 10 < 6 THEN 7 WHEN id % 10 > 6 THEN id % 701 - 350 END) key (n);
ANALYZE keys;

SELECT key, same_rows(format('SELECT %s, count(*), sum(id) FROM keys GROUP BY %1$s', key), 'SaltedAggregate')
FROM unnest('{n, word, "n, word", "small, flag, uuid, span"}'::text[]) key;

SELECT key, same_rows(format('SELECT %s, count(*), sum(id) FROM keys GROUP BY 1', key), 'SaltedAggregate',
                      '^serial$|idle leader, 64kB')
FROM unnest('{small, big, flag, letter, day, clock, moment, instant, object, mood, real8, real4, label, bytes,
              uuid, name, span, address, card, list, document, range, pair}'::text[]) key;

-- Expressions, with and without a kernel, and an output computed from the keys.
SELECT same_rows('SELECT n % 5, upper(word), n IS NULL, count(*) FROM keys GROUP BY 1, 2, 3', 'SaltedAggregate');
SELECT same_rows('SELECT (n + 1) * 2, count(*) + (n + 1) FROM keys GROUP BY n + 1', 'SaltedAggregate');
SELECT same_rows('SELECT count(*) FROM keys GROUP BY n, n, word', 'SaltedAggregate', 'idle');
SELECT same_rows('SELECT n, count(*) FROM keys WHERE n = 7 GROUP BY n', 'SaltedAggregate', 'serial|idle');

-- A constant key is still a GROUP BY: no row, no group.
SELECT same_rows('SELECT 1 + 1, count(*) FROM keys WHERE id + 0 < 0 GROUP BY 1', 'SaltedAggregate', 'serial|idle');

-- A column that depends on the primary key rides along with it, on every route.
ALTER TABLE keys ADD PRIMARY KEY (id);
SELECT same_rows($$SELECT id, word, list, count(*), count(DISTINCT n), mode() WITHIN GROUP (ORDER BY n),
                          percentile_disc(0.5) WITHIN GROUP (ORDER BY n), array_agg(n ORDER BY n)
                   FROM keys GROUP BY id$$, 'SaltedAggregate', '^serial$|idle leader, 64kB');

-- Equal values that are stored differently make one group.  Which of them names it is not defined.
CREATE TABLE spellings AS
SELECT id,
       (ARRAY[2.5, 2.50, 2.5000, 'NaN', 0, 0.00, 3])[1 + id % 7] AS decimal,
       (ARRAY[0, '-0', 'NaN', -'NaN'::float8, 'Infinity', 1.5, NULL])[1 + id % 7] AS real8,
       (ARRAY[0, '-0', 'NaN', -'NaN'::float4, 'Infinity', 1.5, NULL])[1 + id % 7] AS real4,
       (ARRAY['a', 'a ', 'a   ', ' a', '', ' ', 'b']::bpchar[])[1 + id % 7] AS padded,
       (ARRAY['1 day', '24h', '1440 min', '1 month', '30 days', '0', '1s']::interval[])[1 + id % 7] AS span,
       (ARRAY['1', '1.0', '{"a": 1, "b": 2}', '{"b": 2.0, "a": 1}', '[]', '{}', 'null']::jsonb[])[1 + id % 7] AS document
FROM generate_series(1, 2000) id;
ANALYZE spellings;
SELECT key, same_rows(format('SELECT min(id), count(*) FROM spellings GROUP BY %s', key), 'SaltedAggregate',
                      '^serial$|^4 workers$|no salt, 64kB')
FROM unnest('{decimal, real8, real4, padded, span, document}'::text[]) key;

DROP TABLE keys, spellings;
DROP TYPE mood, pair, label;
